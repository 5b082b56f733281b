//! Random programs that pass aggregates between functions, as a front end without an optimizer would, behave the same
//! after the stages that optimize them.

#![cfg(all(feature = "reader", feature = "x86-64"))]

use chainsel::ir::{Module, Param, Signature};
use chainsel::{Interpreter, OptLevel, Options};
use quickcheck::{Arbitrary, Gen, QuickCheck};

const SEED: u64 = 0xca11;
const FUNCTIONS: u32 = 4;
/// The size of every aggregate.
const BYTES: u32 = 48;

/// An aggregate, all of whose bytes are defined.
#[derive(Clone)]
struct Aggregate {
    address: String,
    /// The variable that it is a part of.
    variable: String,
    kind: Kind,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Slot,
    ReadOnly,
    /// Any callee may write it.
    Shared,
}

/// Writes a function as its choices say. Once they run out, every choice is the simplest.
struct Writer<'a> {
    choices: std::slice::Iter<'a, u16>,
    entry: String,
    body: String,
    names: u32,
    aggregates: Vec<Aggregate>,
    /// It may call the functions with lower numbers.
    number: u32,
}

impl Writer<'_> {
    fn below(&mut self, limit: u32) -> u32 {
        self.choices.next().map_or(0, |&choice| u32::from(choice) % limit)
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
    }

    /// The later ones are likelier, so that a temporary gets used.
    fn pick(&mut self, is_fit: impl Fn(&Aggregate) -> bool) -> Aggregate {
        let fit: Vec<Aggregate> =
            self.aggregates.iter().rev().filter(|&aggregate| is_fit(aggregate)).cloned().collect();
        let count = fit.len() as u32;
        fit[self.below(count).min(self.below(count)) as usize].clone()
    }

    fn writable(&mut self) -> Aggregate {
        self.pick(|aggregate| aggregate.kind != Kind::ReadOnly)
    }

    fn field(&mut self, base: &str, bytes: u32) -> String {
        if bytes <= 8 && self.below(8) == 7 {
            let index = self.value("and i64 %x, 1");
            let array = self.value(&format!("getelementptr inbounds i8, ptr {base}, i64 32"));
            return self.value(&format!("getelementptr inbounds i{}, ptr {array}, i64 {index}", 8 * bytes));
        }
        // Small fields crowd into the first word, as tags do.
        let offset = self.below(if bytes < 8 { 8 } else { BYTES } / bytes) * bytes;
        self.value(&format!("getelementptr inbounds i8, ptr {base}, i64 {offset}"))
    }

    /// A type, its size, and the conversions from and to an integer of that size.
    fn field_type(&mut self) -> (&'static str, u32, [&'static str; 2]) {
        const CAST: [&str; 2] = ["bitcast"; 2];
        match self.below(10) {
            0..=2 => ("i64", 8, CAST),
            3 => ("i8", 1, CAST),
            4 => ("i16", 2, CAST),
            5 => ("i32", 4, CAST),
            6 => ("double", 8, CAST),
            7 => ("ptr", 8, ["inttoptr", "ptrtoint"]),
            8 => ("<2 x i64>", 16, CAST),
            _ => ("i128", 16, CAST),
        }
    }

    fn sum(&mut self) -> String {
        self.value("load i64, ptr %sum")
    }

    fn add_to_sum(&mut self, value: &str) {
        let sum = self.sum();
        let scaled = self.value(&format!("mul i64 {sum}, 1000003"));
        let sum = self.value(&format!("add i64 {scaled}, {value}"));
        self.line(&format!("store i64 {sum}, ptr %sum"));
    }

    fn read(&mut self, base: &str) {
        let (ty, bytes, [_, to_bits]) = self.field_type();
        let address = self.field(base, bytes);
        let loaded = self.value(&format!("load {ty}, ptr {address}, align {}", bytes.min(8)));
        let bits = self.value(&format!("{to_bits} {ty} {loaded} to i{}", 8 * bytes));
        let wide = self.value(&format!("zext i{} {bits} to i256", 8 * bytes));
        let shifted = self.value(&format!("lshr i256 {wide}, {}", if bytes > 8 { 32 } else { 0 }));
        let word = self.value(&format!("trunc i256 {shifted} to i64"));
        self.add_to_sum(&word);
    }

    fn write(&mut self, base: &str) {
        let (ty, bytes, [from_bits, _]) = self.field_type();
        let sum = self.sum();
        let bits = match bytes {
            8 => sum,
            16 => self.value(&format!("sext i64 {sum} to i128")),
            _ => self.value(&format!("trunc i64 {sum} to i{}", 8 * bytes)),
        };
        let value = self.value(&format!("{from_bits} i{} {bits} to {ty}", 8 * bytes));
        let address = self.field(base, bytes);
        self.line(&format!("store {ty} {value}, ptr {address}, align {}", bytes.min(8)));
    }

    fn copy(&mut self, how: &str, to: &str, from: &str, bytes: u32) {
        self.line(&format!("call void @llvm.{how}.p0.p0.i64(ptr {to}, ptr {from}, i64 {bytes}, i1 false)"));
    }

    fn condition(&mut self) -> String {
        let tested = if self.below(2) == 0 { "%mode".to_owned() } else { self.sum() };
        let mask = 1 << self.below(3);
        let bit = self.value(&format!("and i64 {tested}, {mask}"));
        self.value(&format!("icmp eq i64 {bit}, 0"))
    }

    /// Defines all bytes of an aggregate that nothing else leads to.
    fn fill(&mut self, to: &str, variable: &str) {
        match self.below(if self.number > 0 { 6 } else { 3 }) {
            0 => self.line(&format!("call void @llvm.memset.p0.i64(ptr {to}, i8 3, i64 {BYTES}, i1 false)")),
            1 | 2 => {
                let from = self.pick(|from| from.variable != variable);
                self.copy("memcpy", to, &from.address, BYTES);
            }
            _ => {
                let input = self.pick(|input| input.kind != Kind::Shared && input.variable != variable);
                let shared = self.pick(|shared| {
                    shared.kind != Kind::ReadOnly && ![variable, &input.variable].contains(&&*shared.variable)
                });
                let callee = self.below(self.number);
                let x = self.sum();
                let mode = ["5", "5", "2", "%mode"][self.below(4) as usize];
                let pointers = format!("ptr sret([{BYTES} x i8]) {to}, ptr {}, ptr {}", input.address, shared.address);
                let result = self.value(&format!("call i64 @f{callee}({pointers}, i64 {x}, i64 {mode})"));
                if self.below(2) == 0 {
                    self.add_to_sum(&result);
                }
            }
        }
    }

    fn temporary(&mut self, depth: u32) {
        let variable = self.name();
        let parts = 1 + self.below(4) / 3;
        let has_markers = self.below(4) < 3;
        self.entry += &format!("  {variable} = alloca [{} x i8], align 8\n", parts * BYTES);
        if has_markers {
            self.line(&format!("call void @llvm.lifetime.start.p0(ptr {variable})"));
        }
        let outer = self.aggregates.len();
        for part in 0..parts {
            let address = match part {
                0 => variable.clone(),
                _ => self.value(&format!("getelementptr inbounds i8, ptr {variable}, i64 {BYTES}")),
            };
            self.fill(&address, &variable);
            self.aggregates.push(Aggregate { address, variable: variable.clone(), kind: Kind::Slot });
        }
        self.statements(depth);
        let last = self.aggregates[self.aggregates.len() - 1].address.clone();
        self.aggregates.truncate(outer);
        if self.below(2) == 0 {
            let to = self.writable();
            self.copy("memcpy", &to.address, &last, BYTES);
        }
        if has_markers {
            self.line(&format!("call void @llvm.lifetime.end.p0(ptr {variable})"));
        }
    }

    fn statements(&mut self, depth: u32) {
        for _ in 0..self.below(4) {
            self.statement(depth);
        }
    }

    fn statement(&mut self, depth: u32) {
        let any = self.pick(|_| true);
        let writable = self.writable();
        match self.below(if depth == 0 { 7 } else { 14 }) {
            0 | 1 => self.read(&any.address),
            2 => self.write(&writable.address),
            3 if writable.kind == Kind::Slot => self.fill(&writable.address, &writable.variable),
            3 | 4 => {
                let bytes = [8, 16, 3, 24, 40][self.below(5) as usize];
                let [to, from] = [&writable, &any].map(|end| {
                    let offset = [0, 8, 1][self.below(3) as usize];
                    self.value(&format!("getelementptr inbounds i8, ptr {}, i64 {offset}", end.address))
                });
                self.copy("memmove", &to, &from, bytes);
            }
            5 => {
                let truth = self.condition();
                let chosen = self.value(&format!("select i1 {truth}, ptr {}, ptr {}", any.address, writable.address));
                self.read(&chosen);
            }
            6 => {
                self.line(&format!("store ptr {}, ptr @kept", writable.address));
                self.line("call void @change_what_is_kept()");
            }
            7 | 8 => {
                let truth = self.condition();
                let [then, then_end, otherwise, join] = [(); 4].map(|()| self.name());
                self.go(&format!("br i1 {truth}, label {then}, label {otherwise}"), &then);
                self.statements(depth - 1);
                self.go(&format!("br label {then_end}"), &then_end);
                self.go(&format!("br label {join}"), &otherwise);
                self.go(&format!("br label {join}"), &join);
                let chosen = self
                    .value(&format!("phi ptr [ {}, {then_end} ], [ {}, {otherwise} ]", any.address, writable.address));
                if self.below(3) == 2 {
                    self.read(&chosen);
                }
            }
            9 => {
                let [before, header, latch, end, count] = [(); 5].map(|()| self.name());
                self.go(&format!("br label {before}"), &before);
                self.go(&format!("br label {header}"), &header);
                let done = self.value(&format!("phi i64 [ 0, {before} ], [ {count}, {latch} ]"));
                self.statements(depth - 1);
                self.go(&format!("br label {latch}"), &latch);
                self.line(&format!("{count} = add i64 {done}, 1"));
                let limit = self.value("and i64 %x, 3");
                let more = self.value(&format!("icmp ult i64 {count}, {limit}"));
                self.go(&format!("br i1 {more}, label {header}, label {end}"), &end);
            }
            _ => self.temporary(depth - 1),
        }
    }
}

fn function(number: u32, choices: &[u16]) -> String {
    let given =
        [("@constant", Kind::ReadOnly), ("@state", Kind::Shared), ("%shared", Kind::Shared), ("%in", Kind::ReadOnly)];
    let aggregates = given.map(|(name, kind)| Aggregate { address: name.into(), variable: name.into(), kind }).into();
    let entry = format!("  %sum = alloca i64\n  %own = alloca [{BYTES} x i8], align 8\n");
    let mut writer = Writer { choices: choices.iter(), entry, body: String::new(), names: 0, aggregates, number };
    let attribute = ["noinline", "", "noinline", "inlinehint", "alwaysinline"][writer.below(5) as usize];
    writer.line("store i64 %x, ptr %sum");
    writer.fill("%own", "%own");
    writer.aggregates.push(Aggregate { address: "%own".into(), variable: "%own".into(), kind: Kind::Slot });
    (0..2).for_each(|_| writer.statement(3));
    writer.fill("%out", "%out");
    let sum = writer.sum();
    let facts = format!("noalias align 8 dereferenceable({BYTES})");
    format!(
        "define internal i64 @f{number}(ptr sret([{BYTES} x i8]) dead_on_unwind {facts} %out, ptr readonly {facts} %in, \
         ptr %shared, i64 %x, i64 %mode) {attribute} {{\nentry:\n{}{}  ret i64 {sum}\n}}\n",
        writer.entry, writer.body
    )
}

fn program(choices: &[u16]) -> String {
    let share = choices.len() / FUNCTIONS as usize;
    let functions: String =
        (0..FUNCTIONS).map(|number| function(number, &choices[number as usize * share..])).collect();
    let last = FUNCTIONS - 1;
    format!(
        r#"target triple = "x86_64-unknown-linux-gnu"
@constant = internal global [6 x i64] [i64 1, i64 -2, i64 3, i64 1027, i64 5, i64 -6], align 8
@state = internal global [6 x i64] zeroinitializer, align 8
@kept = internal global ptr null
define internal void @change_what_is_kept() noinline {{
  %address = load ptr, ptr @kept
  %old = load i64, ptr %address
  %new = add i64 %old, 77
  store i64 %new, ptr %address
  ret void
}}
define i64 @main(ptr %memory, i64 %x) {{
  %in = getelementptr i8, ptr %memory, i64 {BYTES}
  %shared = getelementptr i8, ptr %in, i64 {BYTES}
  %r = call i64 @f{last}(ptr sret([{BYTES} x i8]) %memory, ptr %in, ptr %shared, i64 %x, i64 %x)
  call void @llvm.memcpy.p0.p0.i64(ptr %in, ptr @state, i64 {BYTES}, i1 false)
  ret i64 %r
}}
{functions}"#
    )
}

/// The result of `@main` and the memory that it leaves, for several inputs.
fn results(interpreter: &mut Interpreter) -> chainsel::Result<Vec<(Vec<u64>, Vec<u8>)>> {
    let run = |x: u64| {
        let bytes: Vec<u8> = (0..3 * BYTES as u8).map(|at| at.wrapping_mul(37) ^ x as u8).collect();
        let memory = interpreter.allocate(&bytes)?;
        let result = interpreter.call("main", &[memory, x])?;
        Ok((result, interpreter.read(memory, bytes.len())?.to_vec()))
    };
    [0, 3, 6, u64::MAX].into_iter().map(run).collect()
}

fn stages_agree(choices: Vec<u16>) -> Result<(), String> {
    let text = program(&choices);
    let level = if choices.len().is_multiple_of(4) { OptLevel::Size } else { OptLevel::Speed };
    let first_to_differ = || -> chainsel::Result<Option<&str>> {
        let module = Module::parse(text.as_bytes())?;
        let expected = results(&mut Interpreter::new(&module)?)?;
        let stages = Interpreter::after_each_stage(&module, &Options::new().level(level).verify(true))?;
        // From there on, vectors may be in the target's own instructions, which the interpreter does not have.
        for (stage, mut interpreter) in stages.into_iter().take_while(|&(stage, _)| stage != "legalize") {
            if results(&mut interpreter)? != expected {
                return Ok(Some(stage));
            }
        }
        Ok(None)
    };
    match first_to_differ() {
        Ok(None) => Ok(()),
        failure => Err(format!("seed {SEED}, {level:?}: {failure:?}\n{text}")),
    }
}

#[test]
fn the_optimizer_keeps_the_meaning_of_calls_and_copies() {
    QuickCheck::new().rng(Gen::from_size_and_seed(600, SEED)).quickcheck(stages_agree as fn(_) -> _);
}

#[test]
fn the_builder_can_state_what_a_callee_does_with_a_pointer() {
    let pointer = Param::no_alias().dereferenceable(16).not_captured().read_only();
    let mut module = Module::new();
    module.declare_function("look", &Signature::new(&[], &[]).param(pointer)).unwrap();
    let text = module.emit_llvm(&Options::new().triple("x86_64-unknown-linux-gnu"), Some("read")).unwrap().contents;
    assert!(text.contains("@look(ptr noalias captures(address) readonly dereferenceable(16))"), "{text}");
}

#[test]
fn threads_do_not_change_what_is_inlined() {
    let mut random = Gen::from_size_and_seed(600, SEED);
    for _ in 0..10 {
        // With an exported copy of each function, every wave has work for two threads.
        let mut text = program(&Vec::arbitrary(&mut random));
        for number in 0..FUNCTIONS {
            let copy = function(number, &Vec::arbitrary(&mut random));
            text += &copy.replacen("internal i64 @f", "i64 @exported", 1);
        }
        let compile = |threads| Module::parse(&text).unwrap().emit_object(&Options::new().threads(threads)).unwrap();
        assert!(compile(1).contents == compile(3).contents, "{text}");
    }
}
