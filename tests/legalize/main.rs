//! Single operations at random types, compiled for each CPU and held against the interpreter.

#[expect(dead_code)]
#[path = "../common/mod.rs"]
mod common;
mod operation;
#[path = "../common/seeded.rs"]
mod seeded;

use common::{Program, Target};
use operation::{Kind, Operation};
use quickcheck::{Arbitrary, Gen};

/// Starting the compiler costs more than an operation does, so they come many to a module.
const OPERATIONS: usize = 40;
const CPUS: &[&str] = &["x86-64", "x86-64/v2", "x86-64/sandybridge", "x86-64/v3", "x86-64/v4"];

#[derive(Clone)]
struct Batch<const KIND: usize>(Vec<Operation>);

impl<const KIND: usize> Arbitrary for Batch<KIND> {
    fn arbitrary(source: &mut Gen) -> Self {
        Batch((0..OPERATIONS).map(|_| Operation::new(Kind::ALL[KIND], source)).collect())
    }

    fn shrink(&self) -> Box<dyn Iterator<Item = Self>> {
        let halves = self.0.chunks(self.0.len().div_ceil(2)).filter(|half| half.len() < self.0.len());
        Box::new(halves.map(|half| Batch(half.to_vec())).collect::<Vec<_>>().into_iter())
    }
}

impl<const KIND: usize> std::fmt::Debug for Batch<KIND> {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.program().text)
    }
}

impl<const KIND: usize> Batch<KIND> {
    fn program(&self) -> Program {
        let (mut text, mut calls) = (String::new(), Vec::new());
        for (number, operation) in self.0.iter().enumerate() {
            text += &format!("define void @f{number}(ptr %m) {{\n{}  ret void\n}}\n", operation.body);
            calls.extend(operation.memories.iter().map(|memory| (format!("f{number}"), memory.clone())));
        }
        let declarations: std::collections::BTreeSet<_> = self.0.iter().flat_map(|op| &op.declarations).collect();
        text.extend(declarations.into_iter().map(String::as_str));
        Program { text, calls }
    }

    fn agrees_on(&self, targets: &[&str]) -> Result<(), String> {
        let program = self.program();
        for target in targets.iter().map(|&name| Target(name)).filter(|target| target.runs_here()) {
            let expected = program.interpret(target).map_err(|error| format!("interpreted: {error}"))?;
            for level in ["-O0", "-O2"] {
                let place = |complaint| format!("{} {level}: {complaint}", target.0);
                let actual = program.execute(target, &[level]).map_err(place)?;
                for ((wanted, got), (_, input)) in expected.iter().zip(&actual).zip(&program.calls) {
                    if let Some(at) = wanted.iter().zip(got).position(|(wanted, got)| wanted != got) {
                        let show = |memory: &[u8], at: usize| format!("{:02x?}", &memory[at / 16 * 16..][..16]);
                        let [a, b] = [0, operation::ROOM].map(|start| show(input, start + at % operation::ROOM));
                        let (got, wanted) = (show(got, at), show(wanted, at));
                        return Err(place(format!("near %m + {at}:\n{got} and not\n{wanted}, from\n{a} and\n{b}")));
                    }
                }
            }
        }
        Ok(())
    }
}

#[test]
fn integers_of_any_width() {
    seeded::check(4, |batch: Batch<0>| batch.agrees_on(&["x86-64", "x86-64/v3", "x86-64/v4"]));
}

#[test]
fn integers_of_any_width_on_bpf() {
    seeded::check(4, |batch: Batch<1>| batch.agrees_on(&["bpf", "bpf/v4", "bpfeb"]));
}

#[test]
fn floats_of_any_format() {
    seeded::check(4, |batch: Batch<2>| batch.agrees_on(&["x86-64", "x86-64/v3", "x86-64/v4"]));
}

#[test]
fn integer_vectors() {
    seeded::check(4, |batch: Batch<3>| batch.agrees_on(&[CPUS, &["x86-64/znver4"]].concat()));
}

#[test]
fn float_vectors() {
    seeded::check(4, |batch: Batch<4>| batch.agrees_on(CPUS));
}

#[test]
fn moves_of_lanes() {
    seeded::check(4, |batch: Batch<5>| batch.agrees_on(CPUS));
}

#[test]
fn shuffles_of_registers() {
    seeded::check(4, |batch: Batch<6>| batch.agrees_on(CPUS));
}

#[test]
fn networks_of_moves() {
    seeded::check(3, |batch: Batch<7>| batch.agrees_on(CPUS));
}
