//! Random programs that have one right result.
//!
//! A recipe is a list of seeds, and each becomes one statement. Any list gives a valid program, and a statement picks
//! its operands by a hash of their own seeds, so that taking one statement away leaves the rest much as they were.
//! That is what lets quickcheck shrink a failure.

mod comparisons;
mod control;
mod expressions;
mod loops;
mod memory;
mod random;
mod types;

use std::fmt::{self, Write};

use quickcheck::{Arbitrary, Gen};

use memory::Place;
use random::Random;
use types::Type;

/// What a program may hold, as a set of these bits.
pub type Features = u16;
/// Only what BPF can do.
pub const PORTABLE: Features = 0;
/// Signed division, atomics, many arguments, big frames and computed jumps.
pub const NATIVE: Features = 1;
pub const WIDE: Features = 2;
pub const FLOATS: Features = 4;
pub const VECTORS: Features = 8;
/// Mostly loads and stores.
pub const ACCESSES: Features = 16;
/// Only `@body`, as one short block of plain accesses that a solver can follow.
pub const ONE_BLOCK: Features = 32;
/// Mostly loop nests over arrays.
pub const LOOPS: Features = 64;
/// Also functions that do little but compare.
pub const COMPARISONS: Features = 128;
/// `fp128` in place of `x86_fp80`.
pub const NO_X87: Features = 256;

// The memory of one call. The first and last 64 bytes are the ones that may lie against a faulting page.
const MEMORY: u32 = 2048;
/// Three bytes, which say where `%p`, `%q` and `%u` point, and one that is always zero.
const SETTINGS: u32 = 64;
const UNSHARED: u32 = 128;
const TAGGED: u32 = 192;
const SCOPED: u32 = 256;
const INPUTS: std::ops::Range<u32> = 320..576;
const GLOBALS: u32 = 576;
const OUTPUTS: std::ops::Range<u32> = 640..MEMORY - 64;
const CALLS: usize = 6;

#[derive(Clone)]
pub struct Recipe<const FEATURES: Features> {
    seed: u64,
    /// How deep one statement's expressions go.
    depth: u32,
    statements: Vec<u64>,
}

impl<const FEATURES: Features> Arbitrary for Recipe<FEATURES> {
    fn arbitrary(source: &mut Gen) -> Self {
        // quickcheck favours edge values, which are poor seeds.
        let mut random = Random([(); 4].iter().fold(0, |seed, ()| Random(seed ^ u64::arbitrary(source)).next()));
        let (length, depth) =
            if FEATURES & ONE_BLOCK == 0 { (4 + random.below(60), 3) } else { (2 + random.below(4), 0) };
        Recipe { seed: random.next(), depth, statements: (0..length).map(|_| random.next()).collect() }
    }

    fn shrink(&self) -> Box<dyn Iterator<Item = Self>> {
        let length = self.statements.len();
        let sizes = std::iter::successors(Some(length.div_ceil(2)), |&size| (size > 1).then(|| size.div_ceil(2)));
        let cuts = sizes.flat_map(|size| (0..length).step_by(size.max(1)).map(move |at| at..length.min(at + size)));
        let shorter = cuts.map(|cut| {
            let mut recipe = self.clone();
            recipe.statements.drain(cut);
            recipe
        });
        let shallower = (0..self.depth).map(|depth| Recipe { depth, ..self.clone() });
        Box::new(shorter.chain(shallower).collect::<Vec<_>>().into_iter())
    }
}

impl<const FEATURES: Features> fmt::Debug for Recipe<FEATURES> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "\n{}", self.text())
    }
}

impl<const FEATURES: Features> Recipe<FEATURES> {
    pub fn text(&self) -> String {
        let mut random = Random(self.seed);
        let mut writer = Writer {
            features: FEATURES,
            depth: self.depth,
            palette: types::palette(&mut random, FEATURES),
            random: Random(random.next()),
            statements: self.statements.iter().rev().copied().collect(),
            ..Writer::default()
        };
        if writer.has(ONE_BLOCK) {
            writer.one_block()
        } else {
            writer.entry()
        }
        let mut text = writer.functions;
        text.extend(writer.declarations);
        text
    }

    /// The function to call and the memory to give it, for each call.
    pub fn calls(&self) -> Vec<(String, Vec<u8>)> {
        let mut random = Random(!self.seed);
        (0..CALLS).map(|call| ("test".to_owned(), initial_memory(&mut random, call))).collect()
    }
}

fn initial_memory(random: &mut Random, call: usize) -> Vec<u8> {
    let mut memory = Vec::new();
    while memory.len() < OUTPUTS.start as usize + 64 {
        let word = match random.below(8) {
            0 => (f64::from(random.below(2000)) / 8.0 - 100.0).to_bits(),
            1 => random.edge(32) as u64 | (random.edge(32) as u64) << 32,
            2 => u64::from_le_bytes([(); 8].map(|()| random.edge(8) as u8)),
            3..=5 => random.edge(64) as u64,
            _ => random.next(),
        };
        memory.extend(word.to_le_bytes());
    }
    memory.splice(OUTPUTS.start as usize..OUTPUTS.start as usize, OUTPUTS.map(|_| 0));
    let settings = [u8::from(call.is_multiple_of(2)), random.below(5) as u8, random.below(3) as u8, 0];
    memory[SETTINGS as usize..][..4].copy_from_slice(&settings);
    memory
}

#[derive(Clone)]
struct Value {
    name: String,
    ty: Type,
    /// The same however many other statements there are.
    identity: u64,
    used: bool,
}

/// One function while it is written.
#[derive(Default)]
struct Body {
    slots: String,
    text: String,
    block: String,
    /// What dominates the end of the text.
    values: Vec<Value>,
    places: Vec<Place>,
    /// The type that it returns.
    result: Option<Type>,
}

#[derive(Default)]
struct Writer {
    features: Features,
    depth: u32,
    /// The few types that this program computes in, so that its values meet.
    palette: Vec<Type>,
    random: Random,
    /// The seeds that are left, last first.
    statements: Vec<u64>,
    body: Body,
    functions: String,
    declarations: std::collections::BTreeSet<String>,
    names: u32,
    outputs: u32,
    nesting: u32,
    /// Whether the code never runs, and so may do anything.
    dead: bool,
}

impl Writer {
    fn has(&self, feature: Features) -> bool {
        self.features & feature != 0
    }

    fn name(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    fn line(&mut self, instruction: impl fmt::Display) {
        writeln!(self.body.text, "  {instruction}").unwrap();
    }

    fn emit(&mut self, instruction: impl fmt::Display) -> String {
        let name = self.name("%v");
        self.line(format_args!("{name} = {instruction}"));
        name
    }

    /// Calls `llvm.NAME`, where `name` ends in the types that it is overloaded on.
    fn intrinsic(&mut self, result: impl fmt::Display, name: &str, args: &[(&dyn fmt::Display, &str)]) -> String {
        let types: Vec<String> = args.iter().map(|(ty, _)| ty.to_string()).collect();
        let args: Vec<String> = args.iter().map(|(ty, value)| format!("{ty} {value}")).collect();
        self.declarations.insert(format!("declare {result} @llvm.{name}({})\n", types.join(", ")));
        let call = format!("call {result} @llvm.{name}({})", args.join(", "));
        if result.to_string() == "void" {
            self.line(call);
            return String::new();
        }
        self.emit(call)
    }

    /// Offers a value to later statements.
    fn publish(&mut self, name: &str, ty: Type) {
        if name.starts_with('%') && self.body.values.iter().all(|value| value.name != name) {
            self.body.values.push(Value { name: name.into(), ty, identity: self.random.next(), used: false });
        }
    }

    fn pick(&mut self, suits: impl Fn(Type) -> bool) -> Option<(String, Type)> {
        let (salt, recent) = (self.random.next(), self.random.one_in(2));
        let candidates = self.body.values.iter_mut().rev().filter(|value| suits(value.ty));
        let value =
            candidates.take(if recent { 2 } else { usize::MAX }).max_by_key(|it| Random(salt ^ it.identity).next())?;
        value.used = true;
        Some((value.name.clone(), value.ty))
    }

    fn any_type(&mut self) -> Type {
        self.random.pick(&self.palette)
    }

    fn scalar_integer(&mut self) -> Type {
        let integers: Vec<Type> = self.palette.iter().filter(|ty| !ty.is_float()).map(|ty| ty.lane()).collect();
        self.random.pick(&integers)
    }

    /// Writes up to `count` statements, and keeps the caller's own choices apart from theirs.
    fn statements(&mut self, count: u32) {
        let resume = self.random.next();
        self.nesting += 1;
        for _ in 0..count {
            let Some(seed) = self.statements.pop() else { break };
            self.random = Random(seed);
            match self.random.below(20) {
                _ if self.has(ONE_BLOCK) => self.access(),
                0..=13 if self.has(LOOPS) && self.nesting == 1 => self.loop_nest(),
                0..=4 if self.has(COMPARISONS) && self.nesting == 1 => self.comparisons(),
                0..=2 if self.nesting < 4 => self.control(),
                3..=7 => self.access(),
                8..=16 if self.has(ACCESSES) => self.access(),
                _ => {
                    let ty = self.any_type();
                    let value = self.operation(ty, self.depth);
                    self.publish(&value, ty);
                }
            }
        }
        self.nesting -= 1;
        self.random = Random(resume);
    }

    /// Forgets the values from number `first` on. Those that nothing used, and a few more, go to the outputs.
    fn close_scope(&mut self, first: usize) {
        for value in self.body.values.split_off(first) {
            if !value.used || value.identity % 4 == 0 {
                self.observe(&value.name, value.ty);
            }
        }
    }

    fn observe(&mut self, value: &str, ty: Type) {
        let (value, ty) = self.exact_bits(value, ty);
        let size = ty.bytes().next_multiple_of(8);
        if self.outputs + size > OUTPUTS.len() as u32 {
            self.outputs = 0;
        }
        let address = self.offset("%m", OUTPUTS.start + self.outputs);
        self.outputs += size;
        self.line(format_args!("store {ty} {value}, ptr {address}, align 8"));
    }

    fn offset(&mut self, base: &str, offset: u32) -> String {
        if offset == 0 { base.into() } else { self.emit(format_args!("getelementptr i8, ptr {base}, i64 {offset}")) }
    }
}
