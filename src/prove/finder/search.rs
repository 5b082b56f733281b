//! The search for a cheaper sequence of rows, from the bottom up.
//!
//! A *piece* is a register or a state of the flags, with the rows that make it. Pieces are built in the order of their
//! costs, each from cheaper ones, and of those that agree on a few samples only the first is kept. So the first piece
//! that equals the expression is also a cheapest one.

use fxhash::FxHashSet;
use smallvec::SmallVec;

use super::super::tables::instructions::Machine;
use super::harvest::{Expression, Tree, variable_name};
use super::model::{Input, Model, truth_table};
use crate::ir::Type;

/// Pieces are told apart by the first few samples, and one that seems right is tried on all.
const FEW: usize = 12;
const SAMPLES: usize = 512;
/// The budgets for one expression: ways to give a row its inputs, pieces, and questions to the solver.
const MAX_TRIES: usize = 400_000;
const MAX_PIECES: usize = 20_000;
const MAX_PROOFS: usize = 3;

/// For each input of a row: the index of a piece or of a code, or a number.
type Choices = SmallVec<[i64; 5]>;

struct Piece {
    /// None for a variable, whose index is that of its piece.
    model: Option<usize>,
    choices: Choices,
    values: [u64; FEW],
}

struct Search<'a, P> {
    machine: &'a Machine,
    models: Vec<&'a Model<'a>>,
    expression: &'a Expression,
    is_proven: P,
    /// The codes that have a meaning, each with its truth table.
    codes: Vec<(usize, u32)>,
    numbers: Vec<i64>,
    /// The variables' registers, and what the expression is for them.
    samples: Vec<(Vec<u64>, u64)>,
    pieces: Vec<Piece>,
    /// By cost: the pieces that are registers, and those that are flags.
    by_cost: Vec<[Vec<usize>; 2]>,
    seen: FxHashSet<(bool, [u64; FEW])>,
    tries: usize,
    proofs: usize,
}

/// The cheapest table entry for the expression that `is_proven`, if that costs less than what was selected.
pub fn cheaper(
    machine: &Machine,
    models: &[Model],
    expression: &Expression,
    is_proven: impl Fn(&str) -> bool,
) -> Option<(String, u32)> {
    // Rows on other widths only repeat these, unless the target has no narrower ones.
    let mut widths = vec![32];
    expression.tree.visit(&mut |tree| widths.push(tree.width().max(8)));
    if models.iter().all(|model| model.width != 32) {
        widths.push(64);
    }
    let numbers = numbers(expression);
    let mut search = Search {
        machine,
        models: models.iter().filter(|model| widths.contains(&model.width)).collect(),
        expression,
        is_proven,
        codes: machine.codes.iter().enumerate().filter_map(|(at, code)| Some((at, truth_table(code)?))).collect(),
        samples: samples(expression, &numbers),
        numbers,
        pieces: Vec::new(),
        by_cost: vec![Default::default(); expression.cost as usize],
        seen: FxHashSet::default(),
        tries: 0,
        proofs: 0,
    };
    for index in 0..expression.variables.len() {
        let values = std::array::from_fn(|sample| search.samples[sample].0[index]);
        search.keep(Piece { model: None, choices: Choices::new(), values }, false, 0);
    }
    (1..expression.cost).find_map(|cost| {
        let found = (0..search.models.len()).find_map(|model| {
            let left = cost.checked_sub(search.models[model].cost)?;
            search.choose(model, &mut Choices::new(), left, cost)
        });
        Some((found?, cost))
    })
}

fn noise(seed: impl std::hash::Hash) -> u64 {
    let mixed = fxhash::hash64(&seed);
    (mixed ^ mixed >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(31)
}

/// The numbers that rows are tried with: the expression's own, and what is often made of those.
fn numbers(expression: &Expression) -> Vec<i64> {
    let mut own = Vec::new();
    let mut numbers = vec![0, 1, -1];
    expression.tree.visit(&mut |tree| match *tree {
        Tree::Number(width, number) => {
            own.push(number);
            numbers.extend([number & Type::int(width).lane_mask() as i64, number.trailing_zeros().into()]);
        }
        _ => numbers.push(i64::from(tree.width()) - 1),
    });
    for (index, &a) in own.iter().enumerate() {
        numbers.extend([a, a.wrapping_neg(), !a, a.wrapping_add(1), a.wrapping_sub(1)]);
        for &b in &own[..index] {
            numbers.extend([a.wrapping_add(b), a.wrapping_sub(b), b.wrapping_sub(a)]);
            for (number, count) in [(a, b), (b, a)].into_iter().filter(|(_, count)| (1..64).contains(count)) {
                numbers.extend([number << count, number >> count]);
            }
        }
    }
    numbers.sort_by_key(|number| (number.unsigned_abs(), *number));
    numbers.dedup();
    numbers
}

/// The bits above a narrow value are noise. The first samples have results that differ as much as any do.
fn samples(expression: &Expression, numbers: &[i64]) -> Vec<(Vec<u64>, u64)> {
    let register = |sample: usize, index: usize| {
        let width = expression.variables[index];
        // In some samples, all variables are alike.
        let [random, choice] = [0, 1].map(|part| noise((sample, if sample % 8 == 7 { 0 } else { index }, part)));
        let near = numbers[(choice >> 8) as usize % numbers.len()] as u64;
        let value = [random, random, random >> ((choice >> 8) % 64), near, near.wrapping_add(1 << (width - 1))];
        value[choice as usize % value.len()] & Type::int(width).lane_mask()
            | noise((sample, index)) & !Type::int(width.max(8)).lane_mask()
    };
    let mut met = std::collections::BTreeMap::new();
    let sample = |sample| {
        let registers: Vec<u64> = (0..expression.variables.len()).map(|index| register(sample, index)).collect();
        let result = expression.tree.evaluate(&registers);
        (*met.entry(result).and_modify(|count| *count += 1).or_insert(0), (registers, result))
    };
    let mut ranked: Vec<_> = (0..SAMPLES).map(sample).collect();
    ranked.sort_by_key(|&(earlier, _)| earlier);
    ranked.into_iter().map(|(_, sample)| sample).collect()
}

impl<P: Fn(&str) -> bool> Search<'_, P> {
    fn keep(&mut self, piece: Piece, is_flags: bool, cost: u32) {
        if self.seen.insert((is_flags, piece.values)) {
            self.by_cost[cost as usize][usize::from(is_flags)].push(self.pieces.len());
            self.pieces.push(piece);
        }
    }

    /// Goes through the ways to give a row the rest of its inputs, from pieces that cost just what is `left`.
    fn choose(&mut self, model: usize, choices: &mut Choices, left: u32, cost: u32) -> Option<String> {
        let inputs = &self.models[model].inputs[choices.len()..];
        let Some((&input, rest)) = inputs.split_first() else {
            return if left == 0 { self.consider(model, choices, cost) } else { None };
        };
        let is_piece = |input: &Input| matches!(input, Input::Register | Input::Flags);
        let least = if rest.iter().any(is_piece) { 0 } else { left };
        for spent in if is_piece(&input) { least..=left } else { 0..=0 } {
            for at in 0.. {
                let choice = match input {
                    Input::Number => self.numbers.get(at).copied(),
                    Input::Code => (at < self.codes.len()).then_some(at as i64),
                    _ => self.by_cost[spent as usize][usize::from(input == Input::Flags)].get(at).map(|&it| it as i64),
                };
                let Some(choice) = choice.filter(|_| self.tries < MAX_TRIES && self.proofs < MAX_PROOFS) else { break };
                choices.push(choice);
                let found = self.choose(model, choices, left - spent, cost);
                choices.pop();
                if found.is_some() {
                    return found;
                }
            }
        }
        None
    }

    fn run(&self, model: usize, choices: &[i64], sample: usize) -> u64 {
        let kinds = &self.models[model].inputs;
        let piece = |index: i64| {
            let piece = &self.pieces[index as usize];
            match piece.model {
                _ if sample < FEW => piece.values[sample],
                Some(model) => self.run(model, &piece.choices, sample),
                None => self.samples[sample].0[index as usize],
            }
        };
        let value = |(kind, &choice): (&Input, &i64)| match kind {
            Input::Number => choice as u64,
            Input::Code => u64::from(self.codes[choice as usize].1 >> piece(choices[choices.len() - 1]) & 1),
            _ => piece(choice),
        };
        let inputs: SmallVec<[u64; 5]> = kinds.iter().zip(choices).map(value).collect();
        self.models[model].run(&inputs, noise(sample))
    }

    /// Holds a new piece against the expression, and keeps it if a dearer one could still pay.
    fn consider(&mut self, model: usize, choices: &Choices, cost: u32) -> Option<String> {
        self.tries += 1;
        let is_flags = self.models[model].gives_flags();
        let agrees = |read: &dyn Fn(u64) -> u64| {
            self.samples
                .iter()
                .enumerate()
                .all(|(sample, &(_, wanted))| read(self.run(model, choices, sample)) == wanted)
        };
        let ending = match (self.expression.is_condition, is_flags) {
            (false, false) => {
                let mask = Type::int(self.expression.tree.width().max(8)).lane_mask();
                agrees(&|register| register & mask).then(String::new)
            }
            (true, true) => {
                let code = self.codes.iter().find(|(_, table)| agrees(&|flags| (table >> flags & 1).into()));
                code.map(|&(code, _)| format!("; {}", self.machine.codes[code].name))
            }
            _ => None,
        };
        if let Some(ending) = ending {
            let entry = self.entry(model, choices) + &ending;
            self.proofs += 1;
            if (self.is_proven)(&entry) {
                return Some(entry);
            }
        }
        if cost + 1 < self.expression.cost && self.pieces.len() < MAX_PIECES {
            let values = std::array::from_fn(|sample| self.run(model, choices, sample));
            self.keep(Piece { model: Some(model), choices: choices.clone(), values }, is_flags, cost);
        }
        None
    }

    fn entry(&self, model: usize, choices: &[i64]) -> String {
        let mut steps = Vec::new();
        let last = self.spell(model, choices, &mut steps);
        steps.push(last);
        let keyword = if self.expression.is_condition { "condition" } else { "pattern" };
        let left = self.expression.tree.spell(&|number| number.to_string());
        format!("{keyword} found: {left} => {}", steps.join("; "))
    }

    /// A row with its inputs. What makes those goes into `steps`, and the flags come last, so nothing spoils them.
    fn spell(&self, model: usize, choices: &[i64], steps: &mut Vec<String>) -> String {
        let mut text = format!("({}", self.models[model].row.name);
        for (&input, &choice) in self.models[model].inputs.iter().zip(choices) {
            text += &match input {
                Input::Number => format!(" {choice}"),
                Input::Code => format!(" {}", self.machine.codes[self.codes[choice as usize].0].name),
                _ => match &self.pieces[choice as usize] {
                    Piece { model: None, .. } => format!(" {}", variable_name(choice as usize)),
                    Piece { model: Some(inner), choices, .. } => {
                        let made = self.spell(*inner, choices, steps);
                        let name = format!("t{}", steps.len());
                        steps.push(if input == Input::Flags { made } else { format!("{name}@{made}") });
                        if input == Input::Flags { String::new() } else { format!(" {name}") }
                    }
                },
            };
        }
        text + ")"
    }
}
