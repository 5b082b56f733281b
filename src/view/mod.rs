//! Pictures of a function's DAG: for Graphviz, and as a web page.
//!
//! A node is labelled with the printer's text for it, so that `%v7` is the same value in every kind of output.

mod dot;
mod html;

use crate::dag;
use crate::ir::hash::Map;
use crate::ir::print::{self, Line};
use crate::ir::{Function, Module, Op, Value};

/// A function's lines, and the edges between them, each from the earlier line's index to the later one's.
struct Graph {
    lines: Vec<Line>,
    operands: Vec<(usize, usize)>,
    /// A block's entry token is the line of its label.
    chains: Vec<(usize, usize)>,
}

impl Graph {
    fn new(module: &Module, function: &Function) -> Graph {
        let lines = print::lines(module, function);
        let places: Map<Value, usize> =
            lines.iter().enumerate().filter_map(|(index, line)| Some((line.value?, index))).collect();
        // A call's only result has no line of its own.
        let place = |value: &Value| match function[*value].op {
            Op::Result(_) => places.get(value).or(places.get(&function[*value].args[0])).copied(),
            _ => places.get(value).copied(),
        };
        let mut operands = Vec::new();
        let mut chains = Vec::new();
        for (index, line) in lines.iter().enumerate() {
            if let Some(value) = line.value {
                operands.extend(function[value].args.iter().filter_map(place).map(|operand| (operand, index)));
                continue;
            }
            for edge in &function.blocks[line.block].edges {
                let pairs = edge.args.iter().zip(&function.blocks[edge.to].params);
                operands.extend(pairs.filter_map(|(arg, param)| place(arg).zip(place(param))));
            }
            for (effect, earlier) in dag::token_factors(module, function, line.block) {
                let sources = earlier.iter().filter_map(place).chain(earlier.is_empty().then_some(index));
                chains.extend(sources.filter_map(|source| Some((source, place(&effect)?))));
            }
        }
        Graph { lines, operands, chains }
    }
}
