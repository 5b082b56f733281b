//! Random C programs that take numbers from a packet, bound them in the ways that people do, and use them.

use std::fmt::Write;

use quickcheck::{Arbitrary, Gen};

/// What each array holds, as in `prelude.h`.
const LENGTH: u32 = 100;
const TYPES: [&str; 10] = ["u8", "u16", "u16", "u32", "u32", "u64", "s8", "s16", "s32", "s64"];

/// How a number comes from two fields, `a` and `b`.
const SOURCES: [&str; 14] = [
    "a",
    "a",
    "a - 14",
    "a + b",
    "a - b",
    "a ^ b",
    "a / 10",
    "a % 1000",
    "a >> 2",
    "a * 4",
    "-a",
    "__builtin_bswap16(a << 8 | b >> 8)",
    "__builtin_bswap32(a) >> 24",
    "b & 1 ? a : b",
];

/// What stands between a bound and its use.
const FILLERS: [&str; 5] = [
    "",
    "",
    "pause_briefly();",
    "if (data[1] & 1) pause_briefly();",
    "if (data[8] > 50) sum += data[9]; else sum ^= 5;",
];

#[derive(Clone, Copy, PartialEq, Debug)]
enum Guard {
    Return,
    Enclose,
    Clamp,
    Mask,
    Remainder,
    /// A test of the number plus a constant.
    Sum,
    /// A test against another number, which has been clamped.
    Variable,
    /// The test sets a flag, which the use is under.
    Flag,
    /// A test against a constant that the loader may set.
    Setting,
    /// A test after an empty piece of assembly, as in libbpf's `barrier_var`.
    Barrier,
    /// A static function clamps it.
    Callee,
}

#[derive(Clone, Copy, PartialEq, Debug)]
enum Use {
    Halves,
    Records,
    MapBytes,
    MapWords,
    Stack,
    Packet,
    /// The check adds the header's length to the number, and not to the pointer.
    PacketHeader,
    /// A length that leads to a header with another length.
    PacketChain,
    /// A loop over options, of which the first is at the number.
    Options,
    Size,
    Limit,
    /// A static function indexes with it.
    Argument,
}

const GUARDS: [Guard; 14] = {
    use Guard::*;
    [Return, Return, Enclose, Enclose, Clamp, Clamp, Mask, Remainder, Sum, Variable, Flag, Setting, Barrier, Callee]
};
const USES: [Use; 12] = {
    use Use::*;
    [Halves, Records, MapBytes, MapWords, Stack, Packet, PacketHeader, PacketChain, Options, Size, Limit, Argument]
};

#[derive(Clone, Copy, PartialEq, Debug)]
enum Flaw {
    NoGuard,
    LooseGuard,
    NoPointerTest,
}

/// One number, from its fields to its use.
#[derive(Clone, Debug)]
struct Access {
    field: &'static str,
    offset: u8,
    source: &'static str,
    ty: &'static str,
    guard: Guard,
    /// The number ends up below this.
    limit: u32,
    /// Whether it is bounded before all uses, which takes registers.
    is_early: bool,
    filler: &'static str,
    usage: Use,
    flaw: Option<Flaw>,
}

#[derive(Clone, Debug)]
pub struct Program {
    accesses: Vec<Access>,
    /// Whether chainsel gets it before any optimizer.
    pub is_raw: bool,
}

fn pick<T: Copy>(random: &mut Gen, choices: &[T]) -> T {
    *random.choose(choices).expect("there are choices")
}

impl Arbitrary for Access {
    fn arbitrary(random: &mut Gen) -> Self {
        Access {
            field: pick(random, &["u8", "u16", "u32", "u64"]),
            offset: pick(random, &[0, 8, 16]),
            source: pick(random, &SOURCES),
            ty: pick(random, &TYPES),
            guard: pick(random, &GUARDS),
            limit: pick(random, &[20, 64, LENGTH, LENGTH]),
            is_early: bool::arbitrary(random),
            filler: pick(random, &FILLERS),
            usage: pick(random, &USES),
            flaw: None,
        }
    }
}

impl Arbitrary for Program {
    fn arbitrary(random: &mut Gen) -> Self {
        let count = pick(random, &[1, 2, 3, 4, 6]);
        let mut accesses: Vec<Access> = (0..count).map(|_| Access::arbitrary(random)).collect();
        if pick(random, &[true, false, false]) {
            let flaw = pick(random, &[Flaw::NoGuard, Flaw::LooseGuard, Flaw::NoPointerTest]);
            accesses[usize::arbitrary(random) % count].flaw = Some(flaw);
        }
        Program { accesses, is_raw: pick(random, &[true, false, false, false]) }
    }

    fn shrink(&self) -> Box<dyn Iterator<Item = Self>> {
        let smaller = self.accesses.shrink().filter(|accesses| !accesses.is_empty());
        let is_raw = self.is_raw;
        Box::new(smaller.map(move |accesses| Program { accesses, is_raw }))
    }
}

impl Access {
    /// The statements that make the variable `x`, and a condition that its use must be under.
    fn bound(&self, x: &str) -> (String, String) {
        let Access { field, offset, source, ty, .. } = *self;
        let limit = if self.flaw == Some(Flaw::LooseGuard) { LENGTH + 20 } else { self.limit };
        let wide = if field == "u64" { "u64" } else { "u32" };
        let mut text = format!(
            "\t{ty} {x};\n\t{{ {wide} a = *({field} *)(data + {offset}), b = *({field} *)(data + 24); {x} = {source}; }}\n\t"
        );
        let is_signed = ty.starts_with('s');
        let negative = if is_signed { format!("{x} < 0 || ") } else { String::new() };
        let mut condition = "1".to_owned();
        let guard = match self.guard {
            _ if self.flaw == Some(Flaw::NoGuard) => String::new(),
            Guard::Enclose => {
                condition = format!("!({negative}{x} >= {limit})");
                String::new()
            }
            Guard::Flag => {
                condition = format!("fits_{x}");
                format!("int fits_{x} = 0;\n\tif (!({negative}{x} >= {limit})) {{ fits_{x} = 1; pause_briefly(); }}")
            }
            Guard::Setting if limit <= LENGTH => format!("if ({negative}{x} >= setting) return sum;"),
            Guard::Barrier => format!("asm volatile(\"\" : \"+r\"({x}));\n\tif ({negative}{x} >= {limit}) return sum;"),
            Guard::Callee if limit <= LENGTH => format!("{x} = clamp_{wide}({x});"),
            Guard::Clamp => format!("if ({x} < 0) {x} = 0;\n\tif ({x} >= {limit}) {x} = {limit} - 1;"),
            Guard::Mask => format!("{x} &= {};", if limit > LENGTH { 127 } else { (1 << limit.ilog2()) - 1 }),
            Guard::Remainder => format!("{x} = (u32){x} % {limit};"),
            // A wider sum might wrap.
            Guard::Sum if ty.ends_with("8") || ty.ends_with("16") => {
                format!("if ({negative}{x} + 4 > {limit}) return sum;")
            }
            Guard::Variable => format!(
                "{ty} most_{x} = data[16] < {limit} ? data[16] : {limit};\n\tif ({negative}{x} >= most_{x}) return sum;"
            ),
            _ => format!("if ({negative}{x} >= {limit}) return sum;"),
        };
        text.push_str(&guard);
        (text + "\n", condition)
    }

    fn usage(&self, x: &str) -> String {
        let test = |condition: &str| match self.flaw {
            Some(Flaw::NoPointerTest) => String::new(),
            _ => format!("if ({condition}) "),
        };
        let in_map =
            |work: &str| format!("u32 key = 0; struct value *value = lookup(&map, &key); {}{work}", test("value"));
        match self.usage {
            Use::Halves => format!("sum += halves[{x}] += {x} + 1;"),
            Use::Records => format!("sum += records[{x}].third += {x} + 1;"),
            Use::MapBytes => in_map(&format!("sum += value->bytes[{x}] += {x} + 1;")),
            Use::MapWords => in_map(&format!("sum += value->words[{x}] += {x} + 1;")),
            Use::Stack => format!("stack[{x}] += {x} + 1; sum += stack[{x}] + stack[3];"),
            Use::Packet => format!("{}sum += data[{x}];", test(&format!("data + {x} + 1 <= end"))),
            Use::PacketHeader => format!("{}sum += data[{x} + 14];", test(&format!("data + ({x} + 18) <= end"))),
            Use::PacketChain => format!(
                "u8 *inner = data + 14 + {x}; if (inner + 2 <= end) {{ inner += (inner[0] & 15) * 4; {}sum += inner[3]; }}",
                test("inner + 8 <= end")
            ),
            Use::Options => format!(
                "u8 *option = data + {x};\n\t\tfor (int i = 0; i < 3; i++) {}{{ sum += option[0]; option += option[1] & 7; }}",
                test("option + 2 <= end")
            ),
            Use::Argument => format!("sum += count_{}({x});", if self.ty.ends_with("64") { "u64" } else { "u32" }),
            Use::Size => format!("{}sum += !load_bytes(context, 8, stack, {x}) + stack[5];", test(&format!("{x} > 0"))),
            Use::Limit => format!("for ({} i = 0; i < {x}; i++) sum = sum * 3 + halves[i];", self.ty),
        }
    }
}

impl Program {
    /// Whether it stays within its memory for any packet.
    pub fn is_safe(&self) -> bool {
        self.accesses.iter().all(|access| access.flaw.is_none())
    }

    pub fn source(&self, name: &str) -> String {
        let mut early = String::new();
        let mut rest = String::new();
        for (index, access) in self.accesses.iter().enumerate() {
            let x = format!("x{index}");
            let (bound, condition) = access.bound(&x);
            (if access.is_early { &mut early } else { &mut rest }).push_str(&bound);
            let _ = writeln!(rest, "\tif ({condition}) {{\n\t\t{}\n\t\t{}\n\t}}", access.filler, access.usage(&x));
        }
        format!(
            "PROGRAM({name})\n{{\n\tu8 *data = (u8 *)(u64)context->data, *end = (u8 *)(u64)context->data_end;\n\
             \tu8 stack[LENGTH] = {{ 0 }};\n\tu32 sum = 1;\n\tif (data + 32 > end) return 0;\n{early}{rest}\treturn sum;\n}}\n"
        )
    }
}
