//! Integer rows as functions on numbers, made from their `means` and `flags`. The search runs them millions of times,
//! which formulas would be too slow for. Nothing rests on them, since whatever the search finds is proven afterwards.

use smallvec::SmallVec;

use super::super::rows::FLAGS;
use super::super::tables::instructions::{Bank, Code, Flags, Machine, Role, Row};
use super::super::tables::term::{Expr, Term};
use super::super::tables::vocabulary::{is_conversion, is_test};
use super::super::terms::parse_type;
use crate::ir::{Op, Type, eval};

/// What a row takes. A register is all its 64 bits, and the flags are a bit for each of `FLAGS`.
#[derive(Clone, Copy, PartialEq)]
pub enum Input {
    Register,
    Number,
    /// The number of a code. The flags follow it.
    Code,
    Flags,
}

enum Formula {
    /// The low bits of an input, from this one up.
    Input(usize, u32, Type),
    Number(u64),
    Node(Op, Type, Type, Vec<Formula>),
}

enum Output {
    /// The bits of the register above the value's type are zero if they are within this mask, and else anything.
    Value(Formula, Type, u64),
    /// The flags of this operation on two operands of a type, and whether the carry is the opposite of a borrow.
    Flags(Op, Type, [Formula; 2], bool),
}

/// One use of a row: for its value, or for its flags.
pub struct Model<'a> {
    pub row: &'a Row,
    pub inputs: Vec<Input>,
    pub cost: u32,
    /// The width of its widest register.
    pub width: u32,
    output: Output,
}

impl Formula {
    fn run(&self, inputs: &[u64]) -> u64 {
        match self {
            Formula::Input(index, shift, ty) => inputs[*index] >> shift & ty.lane_mask(),
            Formula::Number(number) => *number,
            Formula::Node(op, ty, from, operands) => {
                let args: SmallVec<[u64; 3]> = operands.iter().map(|operand| operand.run(inputs)).collect();
                eval::scalar(*op, *ty, *from, &args).unwrap_or(0)
            }
        }
    }
}

impl Model<'_> {
    pub fn gives_flags(&self) -> bool {
        matches!(self.output, Output::Flags(..))
    }

    /// A code's input is whether it holds. `noise` stands for the bits that the row says nothing of.
    pub fn run(&self, inputs: &[u64], noise: u64) -> u64 {
        match &self.output {
            Output::Value(formula, ty, cleared) => formula.run(inputs) | noise & !(ty.lane_mask() | cleared),
            Output::Flags(op, ty, operands, inverts) => {
                let args = operands.each_ref().map(|operand| operand.run(inputs));
                let apply = |op, result| eval::scalar(op, result, *ty, &args).unwrap_or(0);
                let result = apply(*op, *ty);
                let [carry, overflow] = match op {
                    Op::Add => [Op::UAddO, Op::SAddO].map(|test| apply(test, Type::I1)),
                    Op::Sub => [Op::USubO, Op::SSubO].map(|test| apply(test, Type::I1)),
                    _ => [0; 2],
                };
                let flags = [
                    carry ^ u64::from(*inverts),
                    noise & 1,
                    u64::from(result == 0),
                    result >> (ty.bits() - 1),
                    overflow,
                ];
                flags.iter().rev().fold(0, |all, flag| all << 1 | flag)
            }
        }
    }
}

/// The arithmetic that meanings and codes use, with each flag as it is in `flags`.
fn number(expr: &Expr, flags: u64) -> Option<i64> {
    Some(match expr {
        Expr::Number(number) => *number,
        Expr::Name(name) => (flags >> FLAGS.iter().position(|flag| flag == name)? & 1) as i64,
        Expr::Unary("!", inner) => (number(inner, flags)? == 0).into(),
        Expr::Binary(mark, a, b) => match (*mark, number(a, flags)?, number(b, flags)?) {
            ("+", a, b) => a.wrapping_add(b),
            ("-", a, b) => a.wrapping_sub(b),
            ("|" | "||", a, b) => a | b,
            ("&" | "&&", a, b) => a & b,
            ("==", a, b) => (a == b).into(),
            ("!=", a, b) => (a != b).into(),
            _ => return None,
        },
        _ => return None,
    })
}

/// A bit for each state of the flags in which the code holds.
pub fn truth_table(code: &Code) -> Option<u32> {
    (0..1 << FLAGS.len())
        .try_fold(0, |table, flags| Some(table | (number(code.means.as_ref()?, flags)? as u32) << flags))
}

fn operation(name: &str) -> Option<Op> {
    crate::coverage::OPERATIONS.iter().copied().find(|op| format!("{op:?}").eq_ignore_ascii_case(name))
}

/// The type that a term has without a user, as in `Terms::own_type`.
fn own_type(term: &Term) -> Option<Type> {
    match term {
        Term::Variable { ty: Some(ty), .. } | Term::Node { ty: Some(ty), .. } => Some(parse_type(ty)),
        Term::Node { op, .. } if is_test(op) => Some(Type::I1),
        Term::Node { op, args, .. } if !is_conversion(op) => {
            args.iter().skip((op == "select").into()).find_map(own_type)
        }
        _ => None,
    }
}

/// Gives nothing for a term that is not arithmetic on words.
fn formula(row: &Row, term: &Term, expected: Option<Type>) -> Option<(Formula, Type)> {
    let operand = |name: &str| row.inputs().enumerate().find(|(_, operand)| operand.name == name);
    let whole = || match term {
        Term::Variable { name, .. } => Some(Type::int(operand(name)?.1.class.map_or(64, |class| class.bits))),
        _ => None,
    };
    let ty =
        own_type(term).or(expected).or_else(whole).filter(|ty| ty.is_int() && !ty.is_vector() && ty.bits() <= 64)?;
    let made = match term {
        Term::Number(expr) => Formula::Number(number(expr, 0)? as u64 & ty.lane_mask()),
        Term::Variable { name, .. } => match operand(name) {
            Some((index, _)) => Formula::Input(index, 0, ty),
            None => Formula::Input(row.inputs().count(), FLAGS.iter().position(|flag| flag == name)? as u32, ty),
        },
        Term::Node { op, args, .. } => {
            let same = if is_conversion(op) || is_test(op) { args.iter().find_map(own_type) } else { Some(ty) };
            let wanted = |index| if op == "select" && index == 0 { Some(Type::I1) } else { same };
            let operands = args.iter().enumerate().map(|(index, arg)| formula(row, arg, wanted(index)));
            let (operands, types): (Vec<_>, Vec<_>) = operands.collect::<Option<Vec<_>>>()?.into_iter().unzip();
            Formula::Node(operation(op).filter(|op| !op.may_trap())?, ty, *types.first()?, operands)
        }
        Term::Constant { .. } => return None,
    };
    Some((made, ty))
}

fn value_of(row: &Row) -> Option<Output> {
    let bits = row.result()?.class.filter(|class| class.bank == Bank::Int)?.bits;
    let (_, term) = row.means.first()?;
    let (value, ty) = formula(row, term, own_type(term).or(Some(Type::int(bits))))?;
    Some(Output::Value(value, ty, if bits == 32 { !0 << 32 } else { 0 }))
}

fn flags_of(row: &Row) -> Option<Output> {
    let Flags::Of(term @ Term::Node { op, args, .. }) = &row.flags else { return None };
    let inverts = op == "subc";
    let op = operation(if inverts { "sub" } else { op })
        .filter(|op| matches!(op, Op::Add | Op::Sub | Op::And | Op::Or | Op::Xor))?;
    let ty = own_type(term)?;
    let operand = |index: usize| Some(formula(row, args.get(index)?, Some(ty))?.0);
    Some(Output::Flags(op, ty, [operand(0)?, operand(1)?], inverts))
}

fn inputs_of(row: &Row) -> Option<Vec<Input>> {
    let kinds = row.inputs().map(|operand| match operand.role {
        Role::Number => Some(Input::Number),
        Role::Code => Some(Input::Code),
        _ => (operand.class?.bank == Bank::Int).then_some(Input::Register),
    });
    let mut inputs = kinds.collect::<Option<Vec<_>>>()?;
    if row.has("reads") || inputs.contains(&Input::Code) {
        inputs.push(Input::Flags);
    }
    Some(inputs)
}

/// The rows that a CPU with these features has, and that compute with integer registers alone. Those for flags alone
/// come first, so that a comparison is chosen over a subtraction that would spoil its operand.
pub fn all(machine: &Machine, features: u64) -> Vec<Model<'_>> {
    let is_usable = |row: &&Row| {
        row.needs & !features == 0 && row.unless & features == 0 && !row.has("effect") && !row.has("branch")
    };
    let mut rows: Vec<&Row> = machine.rows.iter().filter(is_usable).collect();
    rows.sort_by_key(|row| row.result().is_some());
    let mut models = Vec::new();
    for row in rows {
        let Some(inputs) = inputs_of(row) else { continue };
        let cost = (row.cost as u32).max(row.steps.len() as u32).max(1);
        let width = row.operands.iter().filter_map(|operand| Some(operand.class?.bits)).max().unwrap_or(0);
        let outputs = [value_of(row), flags_of(row)].into_iter().flatten();
        models.extend(outputs.map(|output| Model { row, inputs: inputs.clone(), cost, width, output }));
    }
    models
}
