//! What the combiner may make in one function: the target's legal operations and its policy, as one set of questions.

use egg::Language;

use super::Phase;
use super::graph::Graph;
use super::language::{Node, word};
use super::memory::Bytes;
use crate::Context;
use crate::analysis::Location;
use crate::ir::{Access, Attributes, Function, Op, Type};
use crate::target::{Legal, Policy};

pub(super) struct TargetInfo<'a> {
    pub policy: &'a dyn Policy,
    pub legal: Legal,
    pub big_endian: bool,
    pub has_verifier: bool,
    pub phase: Phase,
    /// Whether accesses and their addresses are left as they are, as at `-O1`.
    pub leaves_memory: bool,
    has_collector: bool,
}

impl<'a> TargetInfo<'a> {
    pub fn new(function: &Function, cx: &Context<'a>, phase: Phase) -> Self {
        TargetInfo {
            policy: cx.target,
            legal: cx.target.legal(cx.features),
            big_endian: cx.target.big_endian(),
            has_verifier: cx.target.has_verifier(),
            phase,
            leaves_memory: cx.is_light() && phase == Phase::Late,
            has_collector: function.attributes.contains(Attributes::GC),
        }
    }

    /// Whether a collector may move what a value of this type points at.
    pub fn is_reference(&self, ty: Type) -> bool {
        self.has_collector && ty.address_space() == Some(1)
    }

    /// Whether a pure node can be selected. Nothing legalizes what the late run makes, apart from shuffles.
    pub fn is_legal(&self, graph: &Graph, form: Node) -> bool {
        let Some(&first) = form.children().first() else { return false };
        let Node { op, ty, .. } = form;
        let from = graph.ty(first);
        let is_legalized = self.phase == Phase::Early && word(ty).and(word(from)).is_some();
        match op {
            Op::Bitcast | Op::ExtractLane | Op::InsertLane => self.legal.has_conversion(op, ty, from),
            Op::Shuffle(_) => self.policy.has_shuffles() && self.legal.has_type(ty) && self.legal.has_type(from),
            _ if ty.is_vector() || from.is_vector() => {
                let is_selected = self.legal.has_type(ty) && from == ty && self.legal.has_op(op, ty);
                op.is_lanewise() && !ty.is_pointer() && (self.phase == Phase::Early || is_selected)
            }
            Op::PtrAdd | Op::PtrToInt | Op::IntToPtr => true,
            Op::Select => is_legalized || self.legal.has_op(op, ty),
            _ if op.is_int_compare() || op.is_float_compare() => is_legalized || self.legal.has_op(op, from),
            // A rule's type variable may have matched a pointer.
            _ if ty.is_pointer() || from.is_pointer() => false,
            _ if is_legalized => true,
            Op::UAddO | Op::SAddO | Op::USubO | Op::SSubO | Op::UMulO | Op::SMulO => self.legal.has_op(op, from),
            _ => self.legal.has_conversion(op, ty, from),
        }
    }

    pub fn has_constants(&self, ty: Type) -> bool {
        self.phase == Phase::Early || self.legal.has_type(ty)
    }

    /// Whether an access is legal, and worth making.
    pub fn is_fast(&self, ty: Type, access: Access) -> bool {
        self.legal.has_access(ty, access.align()) && self.policy.is_fast(ty, access.align())
    }

    /// Whether an access of this type may change its width.
    pub fn may_reshape(&self, location: &Location, ty: Type) -> bool {
        location.size != 0 && !self.is_reference(ty) && self.policy.may_reshape(location.object.into(), ty)
    }

    /// Whether a value of this type can be taken apart. On a big-endian target a vector's order is not a scalar's.
    pub fn has_bytes(&self, ty: Type) -> bool {
        let is_ordered = if ty.is_vector() { !self.big_endian && ty.bits() <= 256 } else { ty.bits() <= 64 };
        is_ordered && ty.lane_bits() >= 8 && ty.lane_bits().is_power_of_two() && !self.is_reference(ty)
    }

    /// Turns the order of significance into that of memory, or back.
    pub fn in_memory_order(&self, mut bytes: Bytes) -> Bytes {
        if self.big_endian {
            bytes.reverse();
        }
        bytes
    }
}
