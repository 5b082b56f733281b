//! Random accesses to a few bytes, in the patterns that the memory rewrites look for, with anything between them.
//!
//! `%p` and `%q` overlap by a distance that changes from run to run, and every object is no larger than the input needs,
//! so the interpreter notices a stray byte or an overstated alignment.

use std::fmt::{self, Write};

use quickcheck::{Arbitrary, Gen};

use super::{Machine, Past, Random, seeded};
use crate::Interpreter;
use crate::ir::Module;

const SIZE: u64 = 16;
const PRELUDE: &str = r#"
@global = global [16 x i8] c"0123456789abcdef", align 8
@seen = global i64 0
define void @touch(ptr %a, ptr %b) {
  %x = load i64, ptr %a, align 1
  %y = load i64, ptr %b, align 1
  %z = load i64, ptr @seen
  %m = mul i64 %z, 31
  %s = add i64 %x, %m
  %t = sub i64 %s, %y
  store i64 %t, ptr @seen
  store i64 %t, ptr %a, align 1
  store i64 %s, ptr %b, align 1
  ret void
}
!0 = !{!"root"}
!1 = !{!"one", !0, i64 0}
!2 = !{!"other", !0, i64 0}
!3 = !{!1, !1, i64 0}
!4 = !{!2, !2, i64 0}
define i64 @f(ptr align 8 %p, ptr align 8 %q, ptr noalias align 8 %r, ptr align 8 %t, i64 %a, i64 %b) {
  %sealed = alloca [16 x i8], align 8
  %leaked = alloca [16 x i8], align 8
  %sum = alloca i64
  store i64 0, ptr %sum
  store <2 x i64> <i64 1, i64 2>, ptr %sealed, align 8
  store <2 x i64> <i64 3, i64 4>, ptr %leaked, align 8
  %odd = trunc i64 %a to i1
  %either = select i1 %odd, ptr %q, ptr %leaked
  %step = and i64 %b, 8
  %indexed = getelementptr i8, ptr %p, i64 %step
"#;
const BASES: [&str; 9] = ["%p", "%q", "%r", "%t", "%sealed", "%leaked", "%either", "%indexed", "@global"];

/// The seed that chooses the bases, and one for each step.
#[derive(Clone)]
struct Program(u64, Vec<u64>);

impl Arbitrary for Program {
    fn arbitrary(source: &mut Gen) -> Program {
        let mut random = Random((0..8).fold(0, |seed, _| seed << 8 | u64::from(u8::arbitrary(source))));
        Program(random.next(), (0..2 + random.below(14)).map(|_| random.next()).collect())
    }

    fn shrink(&self) -> Box<dyn Iterator<Item = Program>> {
        let Program(bases, steps) = self.clone();
        Box::new((0..steps.len()).map(move |gone| Program(bases, [&steps[..gone], &steps[gone + 1..]].concat())))
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut random = Random(self.0);
        let bases = (0..1 + random.below(3)).map(|_| random.pick(&BASES)).collect();
        let values = vec!["%a".to_owned(), "%b".to_owned()];
        let mut writer = Writer { text: PRELUDE.to_owned(), random, bases, values, names: 0, depth: 0 };
        for &seed in &self.1 {
            writer.random = Random(seed);
            writer.step();
        }
        writeln!(f, "{}  %result = load i64, ptr %sum\n  ret i64 %result\n}}", writer.text)
    }
}

/// A base, an offset, and a size in bytes.
type Region = (&'static str, u64, u64);

struct Writer {
    text: String,
    random: Random,
    bases: Vec<&'static str>,
    /// The `i64` values that are in scope.
    values: Vec<String>,
    names: u32,
    depth: u32,
}

impl Writer {
    fn line(&mut self, text: String) {
        _ = writeln!(self.text, "  {text}");
    }

    fn op(&mut self, text: String) -> String {
        self.names += 1;
        _ = writeln!(self.text, "  %v{} = {text}", self.names);
        format!("%v{}", self.names)
    }

    fn place(&mut self, sizes: &[u64]) -> Region {
        let base = self.random.pick(&self.bases);
        let size = self.random.pick(sizes);
        let step = self.random.pick(&[size, size, size, 1]);
        (base, self.random.below((SIZE - size) / step + 1) * step, size)
    }

    /// The operand and the rest of an access. Only `%t` leads to memory of the other type.
    fn address(&mut self, (base, offset, _): Region) -> String {
        let pointer = self.op(format!("getelementptr i8, ptr {base}, i64 {offset}"));
        let tag = self.random.pick(&["", if base == "%t" { ", !tbaa !4" } else { ", !tbaa !3" }]);
        format!("ptr {pointer}, align {}{tag}", 1 << offset.trailing_zeros().min(3))
    }

    fn load_as(&mut self, ty: &str, place: Region) -> String {
        let address = self.address(place);
        let volatile = if self.random.below(40) == 0 { "volatile " } else { "" };
        self.op(format!("load {volatile}{ty}, {address}"))
    }

    fn store_as(&mut self, ty: &str, value: &str, place: Region) {
        let address = self.address(place);
        self.line(format!("store {ty} {value}, {address}"));
    }

    fn load(&mut self, place: Region) -> String {
        let value = self.load_as(&format!("i{}", 8 * place.2), place);
        if place.2 == 8 { value } else { self.op(format!("zext i{} {value} to i64", 8 * place.2)) }
    }

    fn store(&mut self, value: &str, place: Region) {
        let ty = format!("i{}", 8 * place.2);
        let value = if place.2 == 8 { value.to_owned() } else { self.op(format!("trunc i64 {value} to {ty}")) };
        self.store_as(&ty, &value, place);
    }

    fn value(&mut self) -> String {
        match self.random.below(4) {
            0 => (self.random.next() as i64).to_string(),
            1 => "0".to_owned(),
            _ => self.random.pick(&self.values),
        }
    }

    /// Makes a value part of the result, without a store that the others must mind.
    fn keep(&mut self, value: String) {
        let old = self.op("load i64, ptr %sum".to_owned());
        let mixed = self.op(format!("mul i64 {old}, 33"));
        let new = self.op(format!("add i64 {mixed}, {value}"));
        self.line(format!("store i64 {new}, ptr %sum"));
        if self.random.below(2) == 0 {
            self.values.push(value);
        }
    }

    fn perhaps_step(&mut self) {
        if self.depth < 2 && self.random.below(6) == 0 {
            self.nested_step();
        }
    }

    fn nested_step(&mut self) {
        self.depth += 1;
        self.step();
        self.depth -= 1;
    }

    /// The parts of a place, each with the shift that it has in a value, in some order and now and then with a gap.
    fn parts(&mut self, (base, offset, size): Region) -> Vec<(Region, u64)> {
        let most = self.random.pick(&[1, 2, 4]);
        let swapped = self.random.below(3) == 0;
        let mut parts = Vec::new();
        let mut at = 0;
        while at < size {
            let part = self.random.pick(&[most, most, most, 1]).min(1 << (size - at).ilog2());
            let shift = 8 * if swapped { size - at - part } else { at } % 64;
            if self.random.below(16) != 0 {
                parts.insert(self.random.below(parts.len() as u64 + 1) as usize, ((base, offset + at, part), shift));
            }
            at += part;
        }
        parts
    }

    fn step(&mut self) {
        let place = self.place(&[1, 2, 4, 8, 8]);
        let value = self.value();
        match self.random.below(if self.depth < 2 { 18 } else { 4 }) {
            0 | 1 => self.store(&value, place),
            2 | 3 => {
                let loaded = self.load(place);
                self.perhaps_step();
                self.keep(loaded);
            }
            4 | 5 => {
                let whole = self.place(&[2, 4, 8, 16]);
                for (part, shift) in self.parts(whole) {
                    let piece = self.op(format!("lshr i64 {value}, {shift}"));
                    self.store(&piece, part);
                    self.perhaps_step();
                }
            }
            6 | 7 => self.copy(),
            8 => {
                let mut sum = "0".to_owned();
                for (part, shift) in self.parts(place) {
                    let piece = self.load(part);
                    let piece = self.op(format!("shl i64 {piece}, {shift}"));
                    let join = self.random.pick(&["or", "or", "add", "xor"]);
                    sum = self.op(format!("{join} i64 {sum}, {piece}"));
                    self.perhaps_step();
                }
                self.keep(sum);
            }
            9 => self.field(place),
            10 | 11 => self.update(place, &value),
            12 => {
                let pointers = ["%q", "%leaked", "@global"];
                let a = self.random.pick(&pointers);
                let b = self.random.pick(&pointers);
                self.line(format!("call void @touch(ptr {a}, ptr {b})"));
            }
            13..=15 => self.vector(&value),
            _ => self.control(&value),
        }
    }

    fn copy(&mut self) {
        let to = self.place(&[2, 4, 8, 16]);
        let from = self.place(&[to.2]);
        let loads_first = self.random.below(2) == 0;
        let mut loaded = Vec::new();
        for (part, shift) in self.parts(to) {
            let offset = if to.2 <= 8 { shift / 8 } else { part.1 - to.1 };
            loaded.push((self.load((from.0, from.1 + offset, part.2)), part));
            self.perhaps_step();
            if !loads_first {
                loaded.drain(..).for_each(|(value, part)| self.store(&value, part));
            }
        }
        loaded.into_iter().for_each(|(value, part)| self.store(&value, part));
    }

    /// Some whole bytes of a word, or some bits.
    fn mask(&mut self, size: u64) -> i64 {
        let bytes = self.random.pick(&[0xff, 0xffff, 0xff_ffff, 0xffff_ffff, 0x10, 0x180]);
        bytes << (8 * self.random.below(size))
    }

    fn field(&mut self, place: Region) {
        let loaded = self.load(place);
        let mask = self.mask(place.2);
        let count = 8 * self.random.below(place.2);
        self.perhaps_step();
        let shift = self.random.pick(&["lshr", "ashr"]);
        let up = self.random.pick(&[0, 0, 8, 32, 48, 4]);
        let raised = self.op(format!("shl i64 {loaded}, {up}"));
        let mut value = self.op(format!("{shift} i64 {raised}, {}", (count + up) % 64));
        if self.random.below(3) != 0 {
            value = self.op(format!("and i64 {value}, {mask}"));
        }
        if self.random.below(4) == 0 {
            let test = self.op(format!("icmp eq i64 {value}, 0"));
            value = self.op(format!("zext i1 {test} to i64"));
        }
        self.keep(value);
    }

    fn update(&mut self, place: Region, value: &str) {
        let loaded = self.load(place);
        let mask = self.mask(place.2);
        self.perhaps_step();
        let new = match self.random.below(5) {
            0 => loaded,
            1 => self.op(format!("and i64 {loaded}, {}", !mask)),
            2 => self.op(format!("xor i64 {loaded}, {mask}")),
            _ => {
                let hole = self.op(format!("and i64 {loaded}, {}", !mask));
                let stray = self.random.pick(&[0, 0, 0, 1]);
                let field = self.op(format!("and i64 {value}, {}", mask | stray));
                self.op(format!("or i64 {hole}, {field}"))
            }
        };
        let elsewhere = self.place(&[place.2]);
        let to = self.random.pick(&[place, place, place, elsewhere]);
        self.store(&new, to);
    }

    fn vector(&mut self, value: &str) {
        if self.random.below(3) == 0 {
            return self.lanes(value);
        }
        let place = self.place(&[16]);
        let lane = self.random.below(2);
        let vector = self.load_as("<2 x i64>", place);
        self.perhaps_step();
        if self.random.below(2) == 0 {
            let changed = self.op(format!("insertelement <2 x i64> {vector}, i64 {value}, i64 {lane}"));
            return self.store_as("<2 x i64>", &changed, place);
        }
        let lanes = self.op(format!("bitcast <2 x i64> {vector} to <2 x double>"));
        let float = self.op(format!("extractelement <2 x double> {lanes}, i64 {lane}"));
        let to = self.place(&[8]);
        self.store_as("double", &float, to);
    }

    /// A run of stores of any lanes of up to three vectors.
    fn lanes(&mut self, value: &str) {
        let size = self.random.pick(&[1, 2, 4, 8]);
        let whole = self.place(&[8, 16, 16]);
        let lane = format!("i{}", 8 * size);
        let ty = format!("<{} x i{}>", 16 / size, 8 * size);
        let mut vectors = Vec::new();
        for _ in 0..=self.random.below(3) {
            let from = self.place(&[16]);
            let loaded = self.load_as("<2 x i64>", from);
            let other = self.op(format!("insertelement <2 x i64> <i64 5, i64 -6>, i64 {value}, i64 0"));
            let sum = self.op(format!("add <2 x i64> {loaded}, {other}"));
            vectors.push(self.op(format!("bitcast <2 x i64> {sum} to {ty}")));
        }
        for at in 0..whole.2 / size {
            let vector = self.random.pick(&vectors);
            let any = self.random.below(16 / size);
            let index = self.random.pick(&[at, any]);
            let scalar = self.op(format!("extractelement {ty} {vector}, i64 {index}"));
            self.store_as(&lane, &scalar, (whole.0, whole.1 + at * size, size));
            if size >= 4 {
                self.perhaps_step();
            }
        }
    }

    /// A branch round a step, or a loop that runs it twice.
    fn control(&mut self, value: &str) {
        let label = format!("b{}", self.names);
        let scope = self.values.len();
        let is_loop = self.random.below(3) == 0;
        let odd = self.op(format!("trunc i64 {value} to i1"));
        self.line(format!("br label %{label}.before\n{label}.before:"));
        if is_loop {
            self.line(format!("br label %{label}\n{label}:"));
            self.line(format!("%{label}.again = phi i1 [true, %{label}.before], [false, %{label}.last]"));
        } else {
            self.line(format!("br i1 {odd}, label %{label}, label %{label}.after\n{label}:"));
        }
        self.nested_step();
        self.nested_step();
        let again = if is_loop { format!("i1 %{label}.again, label %{label}, ") } else { String::new() };
        self.line(format!("br label %{label}.last\n{label}.last:\n  br {again}label %{label}.after\n{label}.after:"));
        self.values.truncate(scope);
    }
}

/// The result and all memory afterwards, for several overlaps of `%p` and `%q`.
fn behaviour(module: &Module) -> crate::Result<Vec<Vec<u8>>> {
    let mut interpreter = Interpreter::new(module)?;
    let mut random = Random(0);
    let mut seen = Vec::new();
    for run in 0..12 {
        let mut buffer = |size| {
            interpreter.allocate(&(0..size).map(|_| random.next() as u8).collect::<Vec<_>>()).map(|at| (at, size))
        };
        let buffers = [buffer(SIZE + 8)?, buffer(SIZE)?, buffer(SIZE)?];
        let [p, r, t] = buffers.map(|(address, _)| address);
        let result = interpreter.call("f", &[p, p + run % 2 * 8, r, t, random.next(), random.next()])?;
        seen.push(result[0].to_le_bytes().to_vec());
        for (address, size) in buffers {
            seen.push(interpreter.read(address, size as usize)?.to_vec());
        }
    }
    Ok(seen)
}

const PASTS: [Past; 3] = [Past::None, Past::CameOptimized, Past::EarlyRuns];

#[test]
fn random_blocks_behave_as_before() {
    seeded::check(300, |program: Program| {
        let text = format!("{program:?}");
        let ways = [Machine::Little, Machine::Big].into_iter().flat_map(|machine| PASTS.map(|past| (machine, past)));
        for (machine, past) in ways {
            let (before, after, _) = machine.combine_after(past, &text).map_err(|error| error.to_string())?;
            let expected = behaviour(&before).map_err(|error| format!("the input is wrong: {error}"))?;
            let complaint = match behaviour(&after) {
                Ok(actual) if actual == expected => continue,
                Ok(_) => "the results differ".to_owned(),
                Err(error) => error.to_string(),
            };
            return Err(format!("{machine:?}, {past:?}: {complaint}\n{after}"));
        }
        Ok(())
    });
}
