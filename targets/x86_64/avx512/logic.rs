//! Joins bitwise operations on vectors. `vpternlog` is any function of three operands, given its truth table.

use smallvec::SmallVec;

use super::super::legality::form;
use super::{form_of_size, is_mask};
use crate::ir::Op::*;
use crate::ir::{Arena, Block, Function, Type, Value, eval, sort_by_key};
use crate::prepare::remove_dead_code;

/// Each operand's column of the truth table.
const COLUMNS: [u8; 3] = [0xf0, 0xcc, 0xaa];
const MAX_OPERATIONS: usize = 8;

/// The operations that one instruction is to do, and what they read.
struct Tree {
    operations: SmallVec<[Value; MAX_OPERATIONS]>,
    leaves: SmallVec<[Value; 4]>,
}

pub(in super::super) fn run(function: &mut Function) {
    let mut roots: Vec<Value> = function.instructions().filter(|&value| is_logic(function, value)).collect();
    if roots.is_empty() {
        return;
    }
    let uses = function.use_counts();
    let homes = function.homes();
    let mut is_joined = Arena::filled(function.insts.len(), false);
    // Users come first, so that each tree is met at its root.
    while let Some(root) = roots.pop() {
        if is_joined[root] {
            continue;
        }
        let mut tree = Tree::grow(function, root, &uses, &homes);
        if !tree.pays(function) {
            continue;
        }
        // The first operand is overwritten, and the last may be memory.
        let place = |leaf: Value| match function[leaf].op {
            op if op.is_leaf() || matches!(op, Load(_)) && uses[leaf] == 1 => 2,
            _ => usize::from(uses[leaf] > 1 || homes[leaf] != homes[root]),
        };
        sort_by_key(&mut tree.leaves, |&leaf| (place(leaf), leaf));
        while tree.leaves.len() < 3 {
            tree.leaves.insert(0, tree.leaves[0]);
        }
        let table = function.constant(Type::I32, tree.table(function, root).into());
        let ty = function[root].ty;
        let rows = if ty.lane_bits() == 64 { form::VPTERNLOGQ } else { form::VPTERNLOGD };
        let Some(row) = rows[form_of_size(ty.bits())] else { continue };
        tree.operations.iter().for_each(|&operation| is_joined[operation] = true);
        function[root].op = Machine(row);
        function[root].args = tree.leaves.iter().copied().chain([table]).collect();
    }
    remove_dead_code(function);
}

fn is_logic(function: &Function, value: Value) -> bool {
    let inst = &function[value];
    matches!(inst.op, And | Or | Xor) && inst.ty.is_vector() && !is_mask(inst.ty)
}

fn is_ones(function: &Function, value: Value) -> bool {
    eval::constant(function, value).is_some_and(|bytes| bytes.iter().all(|&byte| byte == 0xff))
}

impl Tree {
    /// Takes in the operations that nothing else needs, for as long as three operands are enough.
    fn grow(function: &Function, root: Value, uses: &Arena<Value, u32>, homes: &Arena<Value, Block>) -> Tree {
        let mut tree = Tree { operations: SmallVec::new(), leaves: SmallVec::from_slice(&[root]) };
        let is_private = |value: Value| {
            value == root || is_logic(function, value) && uses[value] == 1 && homes[value] == homes[root]
        };
        while tree.operations.len() < MAX_OPERATIONS {
            let opened = |&operation: &Value| {
                let mut leaves = tree.leaves.clone();
                leaves.retain(|leaf| *leaf != operation);
                for &arg in &function[operation].args {
                    if !leaves.contains(&arg) && !is_ones(function, arg) {
                        leaves.push(arg);
                    }
                }
                (1..=3).contains(&leaves.len()).then_some((operation, leaves))
            };
            let Some((operation, leaves)) = tree.leaves.iter().filter(|&&leaf| is_private(leaf)).find_map(opened)
            else {
                break;
            };
            tree.operations.push(operation);
            tree.leaves = leaves;
        }
        tree
    }

    /// A complement alone would need a register of ones, and `pandn` does one on the way.
    fn pays(&self, function: &Function) -> bool {
        let is_complement = |value: Value| function[value].op == Xor && is_ones(function, function[value].args[1]);
        match self.operations[..] {
            [] => false,
            [only] => is_complement(only),
            [outer, inner] => function[outer].op != And || !is_complement(inner),
            _ => true,
        }
    }

    fn table(&self, function: &Function, value: Value) -> u8 {
        if !self.operations.contains(&value) {
            return self.leaves.iter().position(|&leaf| leaf == value).map_or(0xff, |at| COLUMNS[at]);
        }
        let [a, b] = [0, 1].map(|at| self.table(function, function[value].args[at]));
        match function[value].op {
            And => a & b,
            Or => a | b,
            _ => a ^ b,
        }
    }
}
