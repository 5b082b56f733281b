//! Random programs in the style of a front end that does not optimize behave the same after every stage.

#![cfg(all(feature = "reader", feature = "x86-64"))]

use chainsel::ir::Module;
use chainsel::{Interpreter, Options};
use quickcheck::{Gen, QuickCheck};

const SEED: u64 = 0x5107;
const SLOTS: [&str; 4] = ["%a", "%b", "%c", "%memory"];
const SLOT_BYTES: u32 = 16;

/// Writes a function as its choices say. Once they run out, every choice is the simplest.
struct Writer<'a> {
    choices: std::slice::Iter<'a, u16>,
    entry: String,
    body: String,
    names: u32,
    /// The label of the current block, and those that `break` may lead to.
    block: String,
    exits: Vec<String>,
    counters: Vec<String>,
    may_call: bool,
}

impl Writer<'_> {
    fn below(&mut self, limit: u32) -> u32 {
        self.choices.next().map_or(0, |&choice| u32::from(choice) % limit)
    }

    fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.below(items.len() as u32) as usize]
    }

    fn name(&mut self) -> String {
        self.names += 1;
        format!("%n{}", self.names)
    }

    fn line(&mut self, text: &str) {
        self.body += &format!("  {text}\n");
    }

    fn value(&mut self, text: &str) -> String {
        let name = self.name();
        self.line(&format!("{name} = {text}"));
        name
    }

    /// Ends the current block and opens `next`.
    fn go(&mut self, terminator: &str, next: &str) {
        self.line(terminator);
        self.body += &format!("{}:\n", &next[1..]);
        self.block = next.to_owned();
    }

    fn address(&mut self, bytes: u32) -> String {
        let (slot, offset) = (self.pick(&SLOTS), self.below(SLOT_BYTES / bytes) * bytes);
        self.value(&format!("getelementptr i8, ptr {slot}, i64 {offset}"))
    }

    fn expression(&mut self, depth: u32) -> String {
        match self.below(if depth == 0 { 4 } else { 8 }) {
            0 => self.below(40).to_string(),
            1 if !self.counters.is_empty() => {
                self.value(&format!("load i64, ptr {}", self.counters[self.counters.len() - 1]))
            }
            1..=3 => {
                let bytes = self.pick(&[4, 4, 2, 1]);
                let address = self.address(bytes);
                let narrow = self.value(&format!("load i{}, ptr {address}", 8 * bytes));
                self.value(&format!("sext i{} {narrow} to i64", 8 * bytes))
            }
            4 => {
                let truth = self.condition(depth - 1);
                self.value(&format!("zext i1 {truth} to i64"))
            }
            5 if self.may_call => {
                let argument = self.expression(depth - 1);
                self.value(&format!("call i64 @helper(ptr %memory, i64 {argument})"))
            }
            _ => {
                let (op, a, b) =
                    (self.pick(&["add", "sub", "mul", "xor", "and"]), self.expression(depth - 1), self.expression(0));
                self.value(&format!("{op} i64 {a}, {b}"))
            }
        }
    }

    fn condition(&mut self, depth: u32) -> String {
        let (test, a, b) = (self.pick(&["ne", "eq", "slt", "ugt"]), self.expression(depth), self.expression(0));
        let first = self.value(&format!("icmp {test} i64 {a}, {b}"));
        if depth == 0 || self.below(2) == 0 {
            return first;
        }
        let (from, more, join) = (self.block.clone(), self.name(), self.name());
        self.go(&format!("br i1 {first}, label {more}, label {join}"), &more);
        let (second, last) = (self.condition(depth - 1), self.block.clone());
        self.go(&format!("br label {join}"), &join);
        self.value(&format!("phi i1 [ false, {from} ], [ {second}, {last} ]"))
    }

    fn statements(&mut self, depth: u32) {
        for _ in 0..self.below(4) {
            self.statement(depth);
        }
    }

    fn statement(&mut self, depth: u32) {
        match self.below(if depth == 0 { 4 } else { 9 }) {
            0..=2 => {
                let (bytes, mut value) = (self.pick(&[4, 4, 8, 2, 1]), self.expression(2));
                if bytes < 8 {
                    value = self.value(&format!("trunc i64 {value} to i{}", 8 * bytes));
                }
                let address = self.address(bytes);
                self.line(&format!("store i{} {value}, ptr {address}", 8 * bytes));
            }
            3 => {
                let (length, to, from) = (self.below(9), self.address(8), self.address(8));
                self.line(&format!("call void @llvm.memmove.p0.p0.i64(ptr {to}, ptr {from}, i64 {length}, i1 false)"));
            }
            4 | 5 => self.choice(depth - 1),
            6 => self.switch(depth - 1),
            _ => self.counted_loop(depth - 1),
        }
    }

    fn choice(&mut self, depth: u32) {
        let (truth, then, otherwise, join) = (self.condition(2), self.name(), self.name(), self.name());
        self.go(&format!("br i1 {truth}, label {then}, label {otherwise}"), &then);
        self.statements(depth);
        let leaves = self.below(3 * self.exits.len() as u32 + 1) as usize;
        self.go(
            &format!("br label {}", leaves.checked_sub(1).and_then(|at| self.exits.get(at)).unwrap_or(&join)),
            &otherwise,
        );
        self.statements(depth);
        self.go(&format!("br label {join}"), &join);
    }

    fn switch(&mut self, depth: u32) {
        let (value, arms) = (self.expression(1), (0..2 + self.below(4)).map(|_| self.name()).collect::<Vec<_>>());
        let (mut cases, mut case) = (String::new(), -i64::from(self.below(8)));
        for _ in 0..self.below(16) {
            cases += &format!(" i64 {case}, label {}", arms[self.below(arms.len() as u32) as usize]);
            case += self.pick(&[1, 1, 1, 2, 5, 90]);
        }
        let mut terminator = format!("switch i64 {value}, label {} [{cases} ]", arms[0]);
        let end = self.name();
        for (arm, next) in arms.iter().zip(arms[1..].iter().chain([&end])) {
            self.go(&terminator, arm);
            self.statement(depth.min(1));
            terminator = format!("br label {}", self.pick(&[&end, next]));
        }
        self.go(&terminator, &end);
    }

    fn counted_loop(&mut self, depth: u32) {
        let [counter, test, body, end] = [(); 4].map(|()| self.name());
        self.entry += &format!("  {counter} = alloca i64\n");
        let limit = self.expression(0);
        let limit = self.value(&format!("and i64 {limit}, 3"));
        self.line(&format!("store i64 0, ptr {counter}"));
        self.go(&format!("br label {test}"), &test);
        let count = self.value(&format!("load i64, ptr {counter}"));
        let more = self.value(&format!("icmp ult i64 {count}, {limit}"));
        self.go(&format!("br i1 {more}, label {body}, label {end}"), &body);
        self.exits.push(end.clone());
        self.counters.push(counter.clone());
        self.statements(depth);
        self.exits.pop();
        let next = self.value(&format!("add i64 {count}, 1"));
        self.line(&format!("store i64 {next}, ptr {counter}"));
        let hint = self.pick(&["", ", !llvm.loop !0"]);
        self.go(&format!("br label {test}{hint}"), &end);
        self.counters.pop();
    }
}

fn function(head: &str, choices: &[u16], may_call: bool) -> String {
    let (entry, body, exits, counters) = Default::default();
    let mut writer =
        Writer { choices: choices.iter(), entry, body, names: 0, block: "%entry".into(), exits, counters, may_call };
    for slot in &SLOTS[..3] {
        writer.entry += &format!("  {slot} = alloca [{SLOT_BYTES} x i8], align 8\n");
        writer.line(&format!("call void @llvm.memmove.p0.p0.i64(ptr {slot}, ptr %memory, i64 {SLOT_BYTES}, i1 false)"));
    }
    writer.line("store i64 %x, ptr %a");
    (0..3).for_each(|_| writer.statement(3));
    let mut digest = "0".to_owned();
    for (slot, half) in SLOTS.iter().flat_map(|slot| [(slot, 0), (slot, 1)]) {
        let address = writer.value(&format!("getelementptr i64, ptr {slot}, i64 {half}"));
        let (word, scaled) =
            (writer.value(&format!("load i64, ptr {address}")), writer.value(&format!("mul i64 {digest}, 1000003")));
        digest = writer.value(&format!("add i64 {scaled}, {word}"));
    }
    format!("define {head} {{\nentry:\n{}{}  ret i64 {digest}\n}}\n", writer.entry, writer.body)
}

fn program(choices: &[u16]) -> String {
    let (main, helper) = choices.split_at(choices.len() * 7 / 8);
    [
        "target triple = \"x86_64-unknown-linux-gnu\"\n",
        "declare void @llvm.memmove.p0.p0.i64(ptr, ptr, i64, i1)\n",
        &function("i64 @main(ptr %memory, i64 %x)", main, true),
        &function("internal i64 @helper(ptr %memory, i64 %x) alwaysinline", helper, false),
        "!0 = distinct !{!0, !1}\n!1 = !{!\"llvm.loop.unroll.full\"}\n",
    ]
    .concat()
}

/// The result of `@main` for several inputs. It is a digest of all memory.
fn results(interpreter: &mut Interpreter) -> chainsel::Result<Vec<Vec<u64>>> {
    let run = |x: u64| {
        let memory =
            interpreter.allocate(&u128::from(x).wrapping_mul(0x0100_0003_0000_0002_0000_0001_0201).to_le_bytes())?;
        interpreter.call("main", &[memory, x])
    };
    [0, 1, 2, 7, 93, u64::MAX].into_iter().map(run).collect()
}

fn stages_agree(choices: Vec<u16>) -> Result<(), String> {
    let text = program(&choices);
    let first_to_differ = || -> chainsel::Result<Option<&str>> {
        let module = Module::parse(text.as_bytes())?;
        let expected = results(&mut Interpreter::new(&module)?)?;
        for (stage, mut interpreter) in Interpreter::after_each_stage(&module, &Options::default().verify(true))? {
            if results(&mut interpreter)? != expected {
                return Ok(Some(stage));
            }
        }
        Ok(None)
    };
    match first_to_differ() {
        Ok(None) => Ok(()),
        failure => Err(format!("seed {SEED}: {failure:?}\n{text}")),
    }
}

#[test]
fn every_stage_keeps_the_meaning_of_unoptimized_programs() {
    QuickCheck::new().rng(Gen::from_size_and_seed(400, SEED)).quickcheck(stages_agree as fn(_) -> _);
}
