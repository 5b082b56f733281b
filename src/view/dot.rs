//! The DAG in Graphviz's language.

use super::Graph;
use crate::ir::Module;
use crate::ir::print::put;
use crate::{Options, Output, Result};

impl Module {
    /// The DAG of one function, or of all, for Graphviz. Token chains are dashed and blue, and branches bold.
    /// `stop_after` is as for [`Module::emit_llvm`].
    pub fn emit_dot(
        self,
        options: &Options,
        function: Option<&str>,
        stop_after: Option<&str>,
    ) -> Result<Output<String>> {
        let only = function.map(|name| self.definition(name).map(|function| function.symbol)).transpose()?;
        self.compile_with(options, |module, target, report| {
            let mut text = String::from("digraph {\n  node [shape=box, fontname=monospace];\n");
            for function in module.functions_after(stop_after, only, options, target, report)? {
                let graph = Graph::new(module, &function);
                let id = function.symbol.0;
                let name = module.symbols[function.symbol].display_name();
                put!(text, "  subgraph cluster_{id} {{\n    label={};\n", quoted(&name));
                let mut labels = Vec::new();
                for (index, line) in graph.lines.iter().enumerate() {
                    if line.value.is_none() {
                        let closing = if labels.is_empty() { "" } else { "    }\n" };
                        put!(
                            text,
                            "{closing}    subgraph cluster_{id}_{} {{\n      label=\"\"; color=gray;\n",
                            line.block.0
                        );
                        labels.push(index);
                    }
                    let shape = if line.value.is_none() { ", shape=plaintext" } else { "" };
                    put!(text, "      n{id}_{index} [label={}{shape}];\n", quoted(&line.text));
                }
                text += "    }\n";
                let ends = labels.iter().skip(1).copied().chain([graph.lines.len()]);
                let branches = function
                    .blocks
                    .keys()
                    .zip(ends)
                    .flat_map(|(block, end)| function.successors(block).map(move |to| (end - 1, to)));
                let branches = branches.map(|(from, to)| (from, labels[to.0 as usize])).collect();
                for (edges, style) in
                    [(graph.operands, ""), (graph.chains, " [style=dashed, color=blue]"), (branches, " [style=bold]")]
                {
                    edges.iter().for_each(|(from, to)| put!(text, "    n{id}_{from} -> n{id}_{to}{style};\n"));
                }
                text += "  }\n";
            }
            Ok((text + "}\n", Vec::new()))
        })
    }
}

/// Graphviz reads both backslashes and HTML's entities in a label.
fn quoted(text: &str) -> String {
    let escaped = text.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;").replace('\n', "\\n");
    format!("\"{}\"", escaped.replace(char::is_control, "\u{fffd}"))
}
