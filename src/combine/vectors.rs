//! Vectors in the e-graph. A value rule speaks of one lane, and so holds of a vector if it holds of each. Its brackets
//! are worked out lane by lane, so the lanes of a constant may differ. What is known of a class is true of every lane.

use egg::Language;
use fxhash::FxHashMap;

use super::graph::Graph;
use super::language::Node;
use crate::analysis::{Known, is_word};
use crate::ir::{Arena, BytesId, Function, Op, Type, Value, eval};

/// Longer vectors are left as they are, since each rule that is tried goes over their lanes.
const MAX_LANES: u32 = 256;

/// The lanes of a constant, each zero-extended.
pub(super) type Lanes = Box<[u64]>;

/// What each `Op::Bytes` of the e-graph stands for. The numbers are its own, since rules make constants that the
/// function may never have.
#[derive(Default)]
pub(super) struct Constants {
    pub lanes: Arena<BytesId, Lanes>,
    numbers: FxHashMap<Lanes, BytesId>,
}

impl Constants {
    pub fn number(&mut self, lanes: Lanes) -> BytesId {
        *self.numbers.entry(lanes).or_insert_with_key(|lanes| self.lanes.push(lanes.clone()))
    }
}

/// Whether the rules apply to a vector of this type.
pub(super) fn has_rules(ty: Type) -> bool {
    ty.is_vector() && ty.lanes() <= MAX_LANES && ty.lane_bits() <= 64 && !ty.is_pointer()
}

/// The lanes of a constant that the e-graph can hold.
pub(super) fn lanes_of(function: &Function, value: Value) -> Option<Lanes> {
    let inst = &function[value];
    let Op::Bytes(bytes) = inst.op else { return None };
    has_rules(inst.ty).then(|| function.bytes[bytes].chunks(eval::size(inst.ty.lane())).map(eval::to_word).collect())
}

/// The opposite of `lanes_of`.
pub(super) fn constant(function: &mut Function, ty: Type, lanes: &[u64]) -> Value {
    let bytes: Vec<u8> = lanes.iter().flat_map(|&lane| eval::from_word(ty.lane(), lane)).collect();
    function.constant_from_bytes(ty, &bytes)
}

/// The lanes of a node whose operands are vectors of constants. Float arithmetic depends on the function.
pub(super) fn fold(graph: &Graph, node: Node) -> Option<Lanes> {
    let from = graph.ty(*node.children().first()?);
    let gives_mask = node.op.negated().is_some() && node.ty.lane() != Type::I1;
    if from.lanes() != node.ty.lanes() || gives_mask || node.op.may_raise() || !node.op.is_lanewise() {
        return None;
    }
    let operands = node.children().iter().map(|&arg| graph.lanes(arg)).collect::<Option<Vec<_>>>()?;
    let lane = |at: usize| {
        let args: Vec<u64> = operands.iter().map(|lanes| lanes[at]).collect();
        eval::scalar(node.op, node.ty.lane(), from.lane(), &args)
    };
    (0..operands[0].len()).map(lane).collect()
}

/// What is known of a shuffle. The e-graph has no masks, so this is told to it.
pub(super) fn known_of_shuffle(graph: &Graph, node: Node, mask: &[i32]) -> Option<Known> {
    let operand = |number: usize| graph.known(node.args[number]);
    is_word(node.ty.lane()).then(|| Known::of_shuffle(node.ty, mask, graph.ty(node.args[0]).lanes(), operand))
}
