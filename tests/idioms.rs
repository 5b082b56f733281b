//! The vector idioms at random types and with random constants, compiled for each CPU and held against the interpreter.

#[expect(dead_code)]
mod common;
#[path = "common/seeded.rs"]
mod seeded;

use common::{Program, Target};
use quickcheck::{Arbitrary, Gen};

const CPUS: [&str; 5] = ["x86-64", "x86-64/v2", "x86-64/sandybridge", "x86-64/v3", "x86-64/v4"];
/// The bytes that each of the two operands, and then the result, may take.
const ROOM: usize = 1024;
const RUNS: usize = 12;

/// Each is the type of its result, and instructions that make `%r` from `%a` and `%b`. Of the words between two bars,
/// one is taken for all places that have those words. `Shape::fill` says what a word after a `$` stands for.
#[rustfmt::skip]
const IDIOMS: &[(&str, &str)] = &[
    ("$V", "%x = |zext,sext| $V %a to $W; %y = |zext,sext| $V %b to $W; %s = add $W %x, %y; %t = add $W %s, splat ($D |0,1|); \
            %h = |lshr,ashr| $W %t, splat ($D 1); %r = trunc $W %h to $V"),
    ("$W", "%x = |zext,sext| $V %a to $W; %y = |zext,sext| $V %b to $W; %d = sub $W %x, %y; %r = call $W @llvm.abs.w($W %d, i1 0)"),
    ("$V", "%x = |zext,sext| $V %a to $W; %y = |zext,sext| $V %b to $W; %p = mul $W %x, %y; \
            %h = lshr $W %p, splat ($D $BITS); %r = trunc $W %h to $V"),
    ("$W", "%x = |zext,sext| $V %a to $W; %y = |sext,zext| $V %b to $W; %r = mul $W %x, %y"),
    ("$V", "%r = mul $V %a, splat ($S |3,7,-7,-9,17,-4|)"),
    ("$V", "%r = |udiv,sdiv,urem,srem| $V %a, $DIVISORS"),
    ("$V", "%h = lshr $V %a, splat ($S |1,3|); %r = |udiv,urem| $V %h, $DIVISORS"),
    ("$V", "%p = |udiv,sdiv| $V %a, $DIVISORS; %n = mul $V %p, $DIVISORS; %r = |udiv,sdiv| exact $V %n, $DIVISORS"),
    ("$V", "%n = |urem,srem| $V %a, $DIVISORS; %c = icmp |eq,ne| $V %n, splat ($S |0,0,1,2|); %r = sext $M %c to $V"),
    ("$V", "%c = and $V %b, $MOST; %r = |shl,lshr,ashr| $V %a, %c"),
    ("$V", "%c = call $V @llvm.umin.v($V %b, $V $MOST); %r = |shl,lshr,ashr| $V %a, %c"),
    ("$V", "%c = and $V %b, $MOST; %s = shufflevector $V %c, $V poison, $SPLAT; %r = |shl,lshr,ashr| $V %a, %s"),
    ("$V", "%r = |shl,lshr,ashr| $V %a, $COUNTS"),
    ("$V", "%s = shufflevector $V %b, $V poison, $SPLAT; %r = call $V @llvm.|fshl,fshr|.v($V %a, $V |%a,%b|, $V |%s,%b,$COUNTS|)"),
    ("$V", "%r = call $V @llvm.|ctpop,bitreverse|.v($V %a)"),
    ("$V", "%r = call $V @llvm.|ctlz,cttz|.v($V %a, i1 0)"),
    ("$V", "%c = icmp |eq,ne,ult,ule,ugt,uge,slt,sle,sgt,sge| $V %a, |%b,$ANY,zeroinitializer|; \
            %r = select $M %c, $V |%a,%b,splat ($S -1)|, $V |%b,$ANY|"),
    ("$V", "%c = trunc $V %a to $M; %d = trunc $V %b to $M; %e = |and,xor| $M %c, %d; %r = select $M %e, $V %a, $V %b"),
    ("$V", "%p = call {$V, $M} @llvm.|sadd,ssub,umul,smul|.with.overflow.v($V %a, $V |%b,splat ($S 4)|); \
            %c = extractvalue {$V, $M} %p, 1; %r = sext $M %c to $V"),
    ("i64", "%c = icmp |eq,ne,slt,sge,ugt| $V %a, |%b,zeroinitializer|; %i = bitcast $M %c to $I; %r = zext $I %i to i64"),
    ("$V", "%i = load $I, ptr %m; %c = bitcast $I %i to $M; %r = select $M %c, $V %a, $V %b"),
    ("i8", "%c = icmp |eq,ne,slt,sge| $V %a, |%b,zeroinitializer,splat ($S -1)|; %i = bitcast $M %c to $I; \
            %t = icmp |ne,eq| $I %i, |0,-1|; %r = zext i1 %t to i8"),
    ("i8", "%c = trunc $V %a to $M; %t = call i1 @llvm.vector.reduce.|and,or|.m($M %c); %r = zext i1 %t to i8"),
    ("i8", "%x = bitcast $V %a to $B; %y = bitcast $V %b to $B; %z = |and,or,xor| $B %x, %y; \
            %t = icmp |eq,ne| $B |%x,%z|, |%y,0,-1|; %r = zext i1 %t to i8"),
    ("i8", "%s = call $S @llvm.vector.reduce.|or,and|.v($V %a); %k = and $S %s, |-1,6|; %t = icmp |eq,ne| $S %k, |0,-1|; \
            %r = zext i1 %t to i8"),
    ("$S", "%r = call $S @llvm.vector.reduce.|add,mul,umin,umax,smin,smax|.v($V %a)"),
    ("$D", "%x = |zext,zext,sext| $V %a to $W; %y = |zext,zext,sext| $V %b to $W; %d = sub $W %x, %y; \
            %e = call $W @llvm.abs.w($W %d, i1 0); %p = mul $W %x, %y; %s = add $W |%e,%p,%x|, |zeroinitializer,%y|; \
            %r = call $D @llvm.vector.reduce.add.w($W %s)"),
    ("$H", "%x = |sext,zext| $V %a to $W; %y = sext $V %b to $W; %p = mul $W %x, %y; \
            %e = shufflevector $W %p, $W poison, $EVEN; %o = shufflevector $W %p, $W poison, $ODD; \
            %r = call $H @llvm.|sadd.sat,smax|.h($H %e, $H %o)"),
    ("$H", "%x = |sext,zext| $V %a to $W; %y = sext $V %b to $W; %p = mul $W %x, %y; \
            %e = shufflevector $W %p, $W poison, $EVEN; %o = shufflevector $W %p, $W poison, $ODD; %r = add $H %e, %o"),
    ("<$N x |float,double|>", "%h = lshr $V %a, splat ($S |0,1,7|); %r = |uitofp,sitofp| $V %h to <$N x |float,double|>"),
    ("<$N x float>", "%x = uitofp $V %a to <$N x |half,bfloat|>; %r = fpext <$N x |half,bfloat|> %x to <$N x float>"),
];

#[derive(Clone)]
struct Function {
    body: String,
    memories: Vec<Vec<u8>>,
}

struct Shape {
    bits: u32,
    lanes: u32,
}

fn pick<T: Copy>(source: &mut Gen, items: &[T]) -> T {
    *source.choose(items).unwrap()
}

impl Shape {
    fn constant(&self, mut lane: impl FnMut() -> i64, is_uniform: bool) -> String {
        let first = lane();
        let cut = |number: i64| number << (64 - self.bits) >> (64 - self.bits);
        let one = |_| format!("i{} {}", self.bits, cut(if is_uniform { first } else { lane() }));
        format!("<{}>", (0..self.lanes).map(one).collect::<Vec<_>>().join(", "))
    }

    fn fill(&self, idiom: &str, source: &mut Gen) -> String {
        let Shape { bits, lanes } = *self;
        let mut text = idiom.to_owned();
        while let Some(choices) = text.split('|').nth(1).map(str::to_owned) {
            text = text.replace(&format!("|{choices}|"), pick(source, &choices.split(',').collect::<Vec<_>>()));
        }
        let wide = bits * pick(source, &[2, 2, 4]);
        let is_uniform = bool::arbitrary(source);
        let least = i64::MIN >> (64 - bits);
        // No -1, by which the least number cannot be divided.
        let odd = [1, 2, 3, 5, 7, 14, 16, 100, 127, -2, -3, -7, least, !least];
        let powers = [1, 2, 16, -2, least];
        let divisors = pick(source, &[&odd[..], &odd[2..4], &powers]);
        let lane_numbers = |numbers: &mut dyn Iterator<Item = u32>| {
            let numbers: Vec<_> = numbers.map(|lane| format!("i32 {lane}")).collect();
            format!("<{} x i32> <{}>", numbers.len(), numbers.join(", "))
        };
        let words = [
            ("$DIVISORS", self.constant(|| pick(source, divisors), is_uniform)),
            ("$COUNTS", self.constant(|| (u32::arbitrary(source) % bits).into(), false)),
            ("$ANY", self.constant(|| pick(source, &[0, 1, -1, 77, least, !least]), is_uniform)),
            ("$MOST", self.constant(|| (bits - 1).into(), true)),
            ("$SPLAT", lane_numbers(&mut std::iter::repeat_n(u32::arbitrary(source) % lanes, lanes as usize))),
            ("$EVEN", lane_numbers(&mut (0..lanes / 2).map(|lane| 2 * lane))),
            ("$ODD", lane_numbers(&mut (0..lanes / 2).map(|lane| 2 * lane + 1))),
            ("$BITS", bits.to_string()),
            ("$N", lanes.to_string()),
            ("$S", format!("i{bits}")),
            ("$D", format!("i{wide}")),
            ("$I", format!("i{lanes}")),
            ("$B", format!("i{}", bits * lanes)),
            ("$V", format!("<{lanes} x i{bits}>")),
            ("$W", format!("<{lanes} x i{wide}>")),
            ("$H", format!("<{} x i{wide}>", lanes / 2)),
            ("$M", format!("<{lanes} x i1>")),
        ];
        let text = words.iter().fold(text, |text, (word, meaning)| text.replace(word, meaning));
        let types = [("v", lanes, bits), ("w", lanes, wide), ("h", lanes / 2, wide), ("m", lanes, 1)];
        types
            .iter()
            .fold(text, |text, (name, lanes, bits)| text.replace(&format!(".{name}("), &format!(".v{lanes}i{bits}(")))
    }
}

/// Operands that are often all alike, or equal, but for one bit, since most tests of all lanes turn on that.
fn memory(source: &mut Gen, bytes: usize) -> Vec<u8> {
    let alphabet: &[u8] = pick(source, &[&[0][..], &[0xff], &[0, 0xff, 0x80, 0x7f, 1], &[], &[]]);
    let byte = |_| if alphabet.is_empty() { (u32::arbitrary(source) % 256) as u8 } else { pick(source, alphabet) };
    let mut memory: Vec<u8> = (0..bytes).map(byte).collect();
    memory.resize(3 * ROOM, 0xa5);
    memory.copy_within(..bytes, ROOM);
    match pick(source, &[0, 1, 2, 2]) {
        0 => {}
        1 => memory[usize::arbitrary(source) % bytes] ^= pick(source, &[1, 0x80, 4]),
        _ => memory[ROOM..][..bytes].fill_with(|| (u32::arbitrary(source) % 256) as u8),
    }
    memory
}

#[derive(Clone)]
struct Batch(Vec<Function>);

impl Arbitrary for Batch {
    fn arbitrary(source: &mut Gen) -> Self {
        let function = |&(ty, steps): &(&str, &str)| {
            let bits = pick(source, &[8, 8, 16, 32, 64]);
            let lanes = pick(source, &[2, 6, 64 / bits, 128 / bits, 128 / bits, 256 / bits, 256 / bits, 512 / bits]);
            let shape = Shape { bits, lanes: lanes.clamp(2, 32) };
            let idiom = format!(
                "%second = getelementptr i8, ptr %m, i64 {ROOM}; %third = getelementptr i8, ptr %second, i64 {ROOM}; \
                 %a = load $V, ptr %m, align 1; %b = load $V, ptr %second, align 1; {steps}; \
                 store {ty} %r, ptr %third, align 1; ret void"
            );
            let body = shape.fill(&idiom, source).replace("; ", "\n  ");
            Function { body, memories: (0..RUNS).map(|_| memory(source, (bits * shape.lanes / 8) as usize)).collect() }
        };
        Batch(IDIOMS.iter().map(function).collect())
    }

    fn shrink(&self) -> Box<dyn Iterator<Item = Self>> {
        let halves = self.0.chunks(self.0.len().div_ceil(2)).filter(|half| half.len() < self.0.len());
        Box::new(halves.map(|half| Batch(half.to_vec())).collect::<Vec<_>>().into_iter())
    }
}

impl Batch {
    fn program(&self) -> Program {
        let mut program = Program { text: String::new(), calls: Vec::new() };
        for (number, function) in self.0.iter().enumerate() {
            program.text += &format!("define void @f{number}(ptr %m) {{\n  {}\n}}\n", function.body);
            program.calls.extend(function.memories.iter().map(|memory| (format!("f{number}"), memory.clone())));
        }
        program
    }
}

impl std::fmt::Debug for Batch {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.program().text)
    }
}

#[test]
fn idioms_compute_what_they_stand_for() {
    seeded::check(2, |batch: Batch| {
        let program = batch.program();
        let expected = program.interpret(Target(CPUS[0])).map_err(|error| format!("interpreted: {error}"))?;
        for target in CPUS.map(Target).into_iter().filter(|target| target.runs_here()) {
            for level in ["-O0", "-O2"] {
                let actual = program.execute(target, &[level]).map_err(|why| format!("{} {level}: {why}", target.0))?;
                if let Some(run) = expected.iter().zip(&actual).position(|(wanted, got)| wanted != got) {
                    let show = |memory: &[u8], start: usize| format!("{:02x?}", &memory[start..][..64]);
                    let [got, wanted] = [&actual, &expected].map(|runs| show(&runs[run], 2 * ROOM));
                    let [a, b] = [0, ROOM].map(|start| show(&expected[run], start));
                    return Err(format!("{} {level}:\n{got} and not\n{wanted}, from\n{a} and\n{b}", target.0));
                }
            }
        }
        Ok(())
    });
}
