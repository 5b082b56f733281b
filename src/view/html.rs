//! One function's way through the compiler, as a page that needs no other file.
//!
//! Rewriting gives a value a new number, so what ties the columns together is the line of the input that each row
//! came from.

use super::Graph;
use crate::ir::print::{self, put};
use crate::ir::{Function, Module, Op};
use crate::machine::Code;
use crate::{Context, Error, Options, Output, Report, Result, output, pipeline};

/// The height of a row and the width of a margin with edges, in pixels. The style sheet has the same numbers.
const ROW: usize = 20;
const MARGIN: usize = 44;

impl Module {
    /// A web page that shows a function's IR, its DAG before and after the combiner, the rules that fired and its
    /// machine code. With no name, it shows the module's only function.
    pub fn emit_html(mut self, options: &Options, function: Option<&str>) -> Result<Output<String>> {
        self.functions.iter_mut().filter(|function| function.origin.line == 0).fold(0, number_lines);
        let read = match (function, &self.functions[..]) {
            (Some(name), _) => self.definition(name)?.clone(),
            (None, [only]) => only.clone(),
            (None, all) => {
                return Err(Error::invalid(format!(
                    "a page shows one function; name one of the module's {}",
                    all.len()
                )));
            }
        };
        let name = self.symbols[read.symbol].display_name().into_owned();
        let input = rows(&read, &print::lines(&self, &read));
        self.compile_with(options, |module, target, report| {
            let watching = Options { snapshots: Some(name.clone()), ..options.clone() };
            let codes = pipeline::compile(&pipeline::Workspace::default(), module, &watching, target, report)?;
            let stages = std::mem::take(&mut report.snapshots);
            let Some((index, (_, first))) =
                codes.iter().position(|code| code.symbol == read.symbol).zip(stages.first())
            else {
                return Err(crate::compile::left_out(&name));
            };
            // The report counts for the whole module, so this function goes through the stages once more alone.
            let counting = Options { stats: true, explain: Some(name.clone()), ..options.clone() };
            let mut cx = Context::new(module, &counting, target);
            pipeline::transform(&mut first.clone(), target, &mut cx, None)?;

            let mut columns = vec![("IR", input)];
            match stages.iter().position(|(stage, _)| *stage == "combine") {
                Some(at) => columns.extend([
                    ("DAG before the combiner", drawing(module, &stages[at - 1].1)),
                    ("DAG after the combiner", drawing(module, &stages[at].1)),
                ]),
                None => columns.push(("DAG (no combiner runs at -O0)", drawing(module, &stages[stages.len() - 1].1))),
            }
            columns.push(("Rules that fired", rules(&cx.report)));
            columns.push((
                "Machine code",
                machine_code(&codes[index], &output::listings(module, &codes, target, options)?[index]),
            ));
            Ok((page(&name, &columns), Vec::new()))
        })
    }
}

/// A function from the builder has no text, so each instruction gets a line of its own after `last`.
fn number_lines(last: u32, function: &mut Function) -> u32 {
    let placed = function.insts.items.iter_mut().filter(|inst| !inst.op.is_leaf() && inst.op != Op::Param);
    placed.fold(last, |last, inst| {
        inst.origin.line = last + 1;
        last + 1
    })
}

fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace(char::is_control, " ")
}

/// Line 0 is no line.
fn row(class: &str, line: u32, text: &str) -> String {
    format!("<div class=\"row {class}\" data-line=\"{line}\">{}</div>\n", escaped(text))
}

fn rows(function: &Function, lines: &[print::Line]) -> String {
    let one = |line: &print::Line| match line.value {
        Some(value) => row("", function[value].origin.line, &line.text),
        None => row("label", 0, &line.text),
    };
    lines.iter().map(one).collect()
}

/// The nodes in their order, with the edges within each block as arcs: operands on the right, chains on the left.
fn drawing(module: &Module, function: &Function) -> String {
    let graph = Graph::new(module, function);
    let arcs = |class: &str, edges: &[(usize, usize)]| {
        let mut svg = format!("<svg class=\"{class}\" width=\"{MARGIN}\" height=\"{}\">", ROW * graph.lines.len());
        for &(from, to) in
            edges.iter().filter(|&&(from, to)| from < to && graph.lines[from].block == graph.lines[to].block)
        {
            let [top, bottom] = [from, to].map(|index| index * ROW + ROW / 2);
            let right = MARGIN - 4;
            let left =
                right.saturating_sub((100 * (to - from)).isqrt() + 2).max(2) as isize * 4 / 3 - right as isize / 3;
            put!(
                svg,
                "<path d=\"M{right} {top}C{left} {top} {left} {bottom} {right} {bottom}\"/><circle cx=\"{right}\" cy=\"{bottom}\" r=\"2.5\"/>"
            );
        }
        svg + "</svg>"
    };
    let chains = arcs("chains", &graph.chains);
    let operands = arcs("operands", &graph.operands);
    format!("<div class=\"dag\">{chains}{operands}<div>\n{}</div></div>", rows(function, &graph.lines))
}

fn rules(report: &Report) -> String {
    let counts = report.counts().map(|(name, count)| row("", 0, &format!("{count:4} {name}")));
    let line_of = |note: &str| note.strip_prefix("line ")?.split(':').next()?.parse().ok();
    counts.chain(report.notes().map(|note| row("note", line_of(note).unwrap_or(0), note))).collect()
}

fn machine_code(code: &Code, listing: &[(u32, String)]) -> String {
    let one = |(offset, text): &(u32, String)| {
        let origin = code.origins[..code.origins.partition_point(|(start, _)| start <= offset)].last();
        if text.ends_with(':') {
            row("label", 0, text)
        } else {
            row("", origin.map_or(0, |(_, origin)| origin.line), text)
        }
    };
    listing.iter().map(one).collect()
}

fn page(name: &str, columns: &[(&str, String)]) -> String {
    let sections: String = columns
        .iter()
        .map(|(title, rows)| format!("<section><h2>{title}</h2><div class=\"rows\">\n{rows}</div></section>\n"))
        .collect();
    format!(
        "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n<title>{name}</title>\n<style>\n{}</style>\n\
         <header><h1>{name}</h1><p>Click a value to mark it, and what came from the same input, in every column. \
         <span class=\"chains\">Dashed arcs are token chains;</span> solid arcs lead from operands.</p></header>\n\
         <main>\n{sections}</main>\n<script>\n{}</script>\n</html>\n",
        include_str!("page.css"),
        include_str!("page.js"),
        name = escaped(name),
    )
}
