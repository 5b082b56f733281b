//! An edge of an indirect jump cannot be split, so nothing may have to happen on it.
//!
//! All indirect jumps of a function go through one block. That block is the only predecessor of each of its targets,
//! and they take no parameters. Copying the jump back into its sources is left until registers are allocated.

use fxhash::FxHashMap;

use super::repair_ssa;
use crate::ir::{Arena, Args, Block, Cursor, Edge, Function, Op, Type, Value, sort_by_key};

/// The sources that pass one parameter of one target, by their number, and what each passes.
type Column = Vec<(usize, Value)>;

pub(crate) fn funnel_indirect_jumps(function: &mut Function) {
    let jumps = |&block: &Block| function[function.terminator(block)].op == Op::IndirectJump;
    let sources: Vec<Block> = function.blocks.keys().filter(jumps).collect();
    for &source in &sources {
        let edges = &mut function.blocks[source].edges;
        sort_by_key(edges, |edge| edge.to);
        edges.dedup_by_key(|edge| edge.to);
    }
    let dispatch = match sources[..] {
        [] => return,
        [only] => only,
        _ => join(function, &sources),
    };
    let counts = super::incoming_counts(function);
    for index in 0..function.blocks[dispatch].edges.len() {
        let target = function.blocks[dispatch].edges[index].to;
        if counts[target] > 1 || !function.blocks[target].params.is_empty() {
            let landing = super::split_edge(function, dispatch, index);
            function.blocks[landing].label = function.blocks[target].label.take();
        }
    }
    if sources.len() > 1 {
        repair_ssa(function, &mut []);
    }
}

/// Makes the sources jump to one new indirect jump, whose parameters carry the address and the edges' arguments.
fn join(function: &mut Function, sources: &[Block]) -> Block {
    let mut columns: Arena<Block, Option<Vec<Column>>> = Arena::filled(function.blocks.len(), None);
    let mut weights = Arena::filled(function.blocks.len(), 0u32);
    for (row, &source) in sources.iter().enumerate() {
        for edge in &function.blocks[source].edges {
            weights[edge.to] = weights[edge.to].saturating_add(edge.weight);
            let columns = columns[edge.to].get_or_insert_with(|| vec![Vec::new(); edge.args.len()]);
            columns.iter_mut().zip(&edge.args).for_each(|(column, &arg)| column.push((row, arg)));
        }
    }
    let dispatch = function.add_block();
    let address = function.add_param(dispatch, Type::PTR);
    let mut rows: Vec<Args> =
        sources.iter().map(|&source| function[function.terminator(source)].args.clone()).collect();
    let mut params = FxHashMap::default();
    let mut edges = Vec::new();
    for (to, columns) in columns.keys().zip(columns.items) {
        let Some(columns) = columns else { continue };
        let carry = |column: Column| {
            *params.entry(column).or_insert_with_key(|column| {
                let ty = function[column[0].1].ty;
                let at = rows[0].len();
                let undefined = function.leaf(Op::Undef, ty);
                rows.iter_mut().for_each(|row| row.push(undefined));
                column.iter().for_each(|&(row, arg)| rows[row][at] = arg);
                function.add_param(dispatch, ty)
            })
        };
        edges.push(Edge { to, args: columns.into_iter().map(carry).collect(), weight: weights[to] });
    }
    let origin = function[function.terminator(sources[0])].origin;
    Cursor::new(function, dispatch, origin).terminate(Op::IndirectJump, &[address], edges);
    for (&source, args) in sources.iter().zip(rows) {
        super::set_jump(function, source, Edge { to: dispatch, args, weight: 0 });
    }
    dispatch
}
