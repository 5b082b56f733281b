//! A target's legality table as `build/legality.rs` compiles it, and the questions that it answers.

use super::Features;
use crate::ir::{Access, AccessFlags, CallConv, Intrinsic, Op, Param, Type};

pub(crate) trait Legality {
    /// The `TABLE` that is compiled from the target's legality entries.
    fn legality_table(&self) -> &'static Table;

    /// What can be selected with these features.
    fn legal(&self, features: Features) -> Legal {
        Legal::new(self.legality_table(), features)
    }

    /// Whether every comparison of such floats can be selected, both so that a quiet NaN raises a flag and so that it
    /// does not.
    fn has_all_comparisons(&self, _ty: Type, _features: Features) -> bool {
        false
    }

    /// The vector that is passed and returned in place of this one, if the target departs from the general rules. It has
    /// either wider lanes or more of them.
    fn passed_as(&self, _vector: Type, _features: Features) -> Option<Type> {
        None
    }

    /// Takes results that each fit a register, and gives them as they are returned: a float may become a wider one.
    /// With `None`, they go through memory.
    fn fit_results(&self, _conv: CallConv, results: Vec<Param>) -> Option<Vec<Param>> {
        Some(results)
    }
}

/// What becomes of an operation.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Action {
    Legal,
    LegalIfUnused,
    /// It is done with lanes of this wider type.
    Promote(Type),
    /// It is written with simpler operations. This is what happens if no rule applies.
    Expand,
    /// It is done on each half of its vectors.
    Halve,
    /// It is done lane by lane.
    Scalarize,
    Library(&'static str),
    /// An intrinsic is one instruction, of which these are the forms.
    Instruction(&'static [Option<u16>]),
    /// The target's Rust is asked first.
    Custom,
    Refuse(&'static str),
}

#[derive(Debug)]
pub(crate) struct Rule {
    pub types: u64,
    pub from: u64,
    pub needs: Features,
    pub action: Action,
}

/// Sets of types have a bit for each of `types`.
#[derive(Debug)]
pub(crate) struct Table {
    pub types: &'static [Type],
    /// The types that registers hold, given some features.
    pub held: &'static [(u64, Features)],
    pub unaligned: u64,
    /// The most stores that a copy or fill may become, if a library function could do it.
    pub bulk_accesses: u64,
    /// The functions that its `library` entries call.
    pub library: &'static [&'static str],
    pub bit: fn(Type) -> u64,
    pub rules: fn(Op) -> &'static [Rule],
    pub intrinsics: fn(Intrinsic) -> &'static [Rule],
    /// The target's own intrinsics, sorted by name.
    pub own_intrinsics: &'static [(&'static str, &'static [Rule])],
}

/// A table, for one set of features.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Legal {
    pub table: &'static Table,
    pub features: Features,
    held: u64,
}

impl Legal {
    pub fn new(table: &'static Table, features: Features) -> Legal {
        let held = table.held.iter().filter(|(_, needs)| features.has(*needs)).fold(0, |all, (set, _)| all | set);
        Legal { table, features, held }
    }

    fn bit(&self, ty: Type) -> u64 {
        (self.table.bit)(if ty.is_pointer() && !ty.is_vector() { Type::I64 } else { ty })
    }

    /// Whether one register holds a value of this type.
    pub fn has_type(&self, ty: Type) -> bool {
        self.bit(ty) & self.held != 0
    }

    /// Every type that a register holds, but for pointers.
    pub fn types(&self) -> impl Iterator<Item = Type> + use<> {
        let held = self.held;
        self.table.types.iter().enumerate().filter(move |(bit, _)| held >> bit & 1 != 0).map(|(_, &ty)| ty)
    }

    /// Whether `op` can be selected with operands of type `ty`. For a store, that is the value's type.
    pub fn has_op(&self, op: Op, ty: Type) -> bool {
        let is_scalar_select = op == Op::Select && !ty.is_vector();
        self.has_conversion(op, ty, if is_scalar_select { Type::I1 } else { ty })
    }

    /// Whether `op` can be selected with a result of type `to` and a first operand of type `from`.
    pub fn has_conversion(&self, op: Op, to: Type, from: Type) -> bool {
        let is_pointer_op = matches!(op, Op::PtrAdd | Op::PtrToInt | Op::IntToPtr | Op::AddrSpaceCast);
        (is_pointer_op && !to.is_vector()) || self.action(op, to, from) == Action::Legal
    }

    /// Whether a value of type `ty` can be loaded and stored in one piece at this alignment.
    pub fn has_access(&self, ty: Type, align: u64) -> bool {
        let access = Access::aligned(align);
        self.has_op(Op::Load(access), ty) && self.allows_access(ty, access)
    }

    /// Whether the access's alignment is no reason to split it.
    pub fn allows_access(&self, ty: Type, access: Access) -> bool {
        access.align() >= u64::from(ty.bytes())
            || self.bit(ty) & self.table.unaligned != 0
            || access.flags.contains(AccessFlags::PINNED)
    }

    pub fn action(&self, op: Op, ty: Type, from: Type) -> Action {
        self.first_of((self.table.rules)(op), ty, from).unwrap_or(Action::Expand)
    }

    /// The rules for an intrinsic. One of the target's own is found by its name, which may go on with types.
    pub fn intrinsic_rules(&self, intrinsic: Intrinsic, name: &str) -> &'static [Rule] {
        if intrinsic != Intrinsic::Other {
            return (self.table.intrinsics)(intrinsic);
        }
        let own = self.table.own_intrinsics;
        let mut stems = std::iter::successors(Some(name), |name| Some(name.rsplit_once('.')?.0));
        stems.find_map(|stem| own.binary_search_by_key(&stem, |(known, _)| known).ok()).map_or(&[], |at| own[at].1)
    }

    pub fn first_of(&self, rules: &[Rule], ty: Type, from: Type) -> Option<Action> {
        let bit = self.bit(ty);
        let from = if from == ty { bit } else { self.bit(from) };
        let applies = |rule: &&Rule| rule.types & bit != 0 && rule.from & from != 0 && self.features.has(rule.needs);
        rules.iter().find(applies).map(|rule| rule.action)
    }
}
