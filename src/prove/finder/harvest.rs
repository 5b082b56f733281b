//! The small integer expressions of compiled functions, with what their rows cost.
//!
//! The cost is read off the selected code, so it counts what a user has folded and what a later pass has dropped. An
//! expression is taken only if a pattern could replace it: its root and its leaves are in registers, and nothing else
//! uses what lies between.

use std::collections::BTreeMap;

use crate::ir::{Arena, Block, Function, Module, Op, Type, Value, eval};
use crate::machine::{Body, Traits, row};
use crate::pipeline::{self, Stop};
use crate::select::Tables;
use crate::target::Features;
use crate::{Context, Options, Report, Result, targets};

const MAX_OPERATIONS: usize = 4;
const MAX_VARIABLES: usize = 3;

/// Types are widths here, which have an order.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tree {
    Variable(u32, usize),
    Number(u32, i64),
    Node(u32, Op, Vec<Tree>),
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Expression {
    pub tree: Tree,
    /// The width of each variable.
    pub variables: Vec<u32>,
    /// Whether a branch wants it in the flags.
    pub is_condition: bool,
    pub cost: u32,
}

pub fn variable_name(index: usize) -> char {
    char::from(b'a' + index as u8)
}

impl Tree {
    pub fn width(&self) -> u32 {
        let (Tree::Variable(width, _) | Tree::Number(width, _) | Tree::Node(width, ..)) = self;
        *width
    }

    pub fn visit(&self, visit: &mut impl FnMut(&Tree)) {
        visit(self);
        if let Tree::Node(.., operands) = self {
            operands.iter().for_each(|operand| operand.visit(visit));
        }
    }

    pub fn evaluate(&self, variables: &[u64]) -> u64 {
        let ty = Type::int(self.width());
        ty.lane_mask()
            & match self {
                Tree::Variable(_, index) => variables[*index],
                Tree::Number(_, number) => *number as u64,
                Tree::Node(_, op, operands) => {
                    let args: Vec<u64> = operands.iter().map(|operand| operand.evaluate(variables)).collect();
                    eval::scalar(*op, ty, Type::int(operands[0].width()), &args).expect("it is pure and narrow")
                }
            }
    }

    /// As a pattern's left side.
    pub fn spell(&self, number: &impl Fn(i64) -> String) -> String {
        match self {
            Tree::Variable(width, index) => format!("{}:i{width}", variable_name(*index)),
            Tree::Number(_, value) => number(*value),
            Tree::Node(width, op, operands) => {
                let operands: Vec<String> = operands.iter().map(|operand| operand.spell(number)).collect();
                format!("({}:i{width} {})", format!("{op:?}").to_lowercase(), operands.join(" "))
            }
        }
    }
}

impl Expression {
    /// What it shares with those that differ only in their constants.
    pub fn shape(&self) -> String {
        format!("{} {}", self.tree.spell(&|_| "#".into()), self.is_condition)
    }
}

#[derive(Default)]
pub struct Harvest {
    pub counts: BTreeMap<Expression, usize>,
    /// The target, and the features that all functions have had.
    pub target: Option<(&'static Tables, Features)>,
}

impl Harvest {
    pub fn add(&mut self, mut module: Module, options: &Options) -> Result<()> {
        let target = targets::choose(&module, options)?;
        pipeline::prepare_module(&mut module, options, &*target, &mut Report::default(), None)?;
        let stop = Stop::named(if options.optimize() { "allocate/reuse" } else { "select" }, &*target, options)?;
        let functions = std::mem::take(&mut module.functions);
        let mut cx = Context::new(&module, options, &*target);
        let mut body = Body::default();
        for mut function in functions {
            pipeline::lower(&mut function, &*target, &mut cx, &mut body, Some(stop))?;
            let (tables, features) = self.target.get_or_insert((target.tables(), cx.features));
            assert!(std::ptr::eq(*tables, target.tables()), "the modules are for different targets");
            features.0 &= cx.features.0;
            Selected::new(&function, &body).harvest(&mut self.counts);
        }
        Ok(())
    }
}

struct Selected<'a> {
    function: &'a Function,
    uses: Arena<Value, u32>,
    homes: Arena<Value, Block>,
    /// What the rows cost that were made for each instruction, apart from a branch itself.
    costs: Arena<Value, u32>,
    has_register: Arena<Value, bool>,
}

impl<'a> Selected<'a> {
    fn new(function: &'a Function, body: &Body) -> Self {
        let mut costs = Arena::filled(function.insts.len(), 0);
        for inst in body.insts.iter().filter(|inst| inst.row > row::JUMP) {
            let row = body.row(inst);
            // A terminator also makes the constants of its edges, and of the loop that follows.
            let is_for_later = function[inst.source].op.is_terminator()
                && !row.is(Traits::WRITES_FLAGS)
                && row.inputs().all(|(at, _)| !inst.regs[at].is_some());
            if !is_for_later && !row.is(Traits::BRANCH | Traits::EFFECT) {
                costs[inst.source] += u32::from(row.cost).max(row.steps.len() as u32);
            }
        }
        let mut has_register = Arena::filled(function.insts.len(), false);
        body.virtuals.iter().filter_map(|reg| reg.value).for_each(|value| has_register[value] = true);
        Selected { function, uses: function.use_counts(), homes: function.homes(), costs, has_register }
    }

    fn is_word(&self, value: Value) -> bool {
        let ty = self.function[value].ty;
        (ty.is_int() || ty.is_pointer()) && !ty.is_vector()
    }

    fn is_arithmetic(&self, value: Value) -> bool {
        let inst = &self.function[value];
        (inst.op == Op::PtrAdd || crate::coverage::OPERATIONS.contains(&inst.op) && !inst.op.may_trap())
            && self.is_word(value)
            && inst.args.iter().all(|&arg| self.is_word(arg))
    }

    fn harvest(&self, counts: &mut BTreeMap<Expression, usize>) {
        for value in self.function.instructions() {
            let is_condition = self.function[value].op == Op::Branch;
            let root = if is_condition { self.function[value].args[0] } else { value };
            if !self.is_arithmetic(root) || self.has_register[root] == is_condition {
                continue;
            }
            for members in self.cuts(root, self.homes[value], MAX_OPERATIONS) {
                let paid = members.iter().chain(is_condition.then_some(&value)).map(|&member| self.costs[member]);
                let cost = paid.sum();
                let mut leaves = Vec::new();
                let tree = self.tree(root, &members, &mut leaves);
                if cost > 1 && (1..=MAX_VARIABLES).contains(&leaves.len()) {
                    let variables = leaves.iter().map(|&leaf| self.function[leaf].ty.bits()).collect();
                    *counts.entry(Expression { tree, variables, is_condition, cost }).or_default() += 1;
                }
            }
        }
    }

    /// Each set of at most `room` instructions that makes an expression with this root.
    fn cuts(&self, root: Value, block: Block, room: usize) -> Vec<Vec<Value>> {
        self.function[root].args.iter().fold(vec![vec![root]], |cuts, &arg| {
            let is_inner = room > 1 && self.is_arithmetic(arg) && self.uses[arg] == 1 && self.homes[arg] == block;
            let mut choices = if is_inner { self.cuts(arg, block, room - 1) } else { Vec::new() };
            if self.has_register[arg] || self.function.as_const(arg).is_some() {
                choices.push(Vec::new());
            }
            let joined = cuts.iter().flat_map(|cut| choices.iter().map(move |more| [&cut[..], more].concat()));
            joined.filter(|cut| cut.len() <= room).collect()
        })
    }

    fn tree(&self, value: Value, members: &[Value], leaves: &mut Vec<Value>) -> Tree {
        let inst = &self.function[value];
        let width = inst.ty.bits();
        if let Some(number) = self.function.as_signed_const(value) {
            return Tree::Number(width, number);
        }
        if members.contains(&value) {
            let operands = inst.args.iter().map(|&arg| self.tree(arg, members, leaves)).collect();
            return Tree::Node(width, if inst.op == Op::PtrAdd { Op::Add } else { inst.op }, operands);
        }
        if !leaves.contains(&value) {
            leaves.push(value);
        }
        Tree::Variable(width, leaves.iter().take_while(|&&leaf| leaf != value).count())
    }
}
