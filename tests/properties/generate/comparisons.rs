//! Functions that compare a few bytes again and again, under branches and in loops, and hash every outcome.
//!
//! With so few values, a comparison often follows from those above it, or nearly does. With bytes, sums often wrap.

use std::fmt::Write;

use super::types::I32;
use super::{INPUTS, Writer};

const VARIABLES: u32 = 4;
const RUNS: u32 = 24;
const PREDICATES: &str = "eq ne ult ule ugt uge slt sle sgt sge";

impl Writer {
    /// Writes such a function, and calls it on many inputs.
    pub(super) fn comparisons(&mut self) {
        let name = self.name("@compare");
        let caller = std::mem::take(&mut self.body);
        self.body.slots += "  %hash = alloca i32\n  %fuel = alloca i32\n";
        self.line("store i32 1, ptr %hash");
        self.line("store i32 12, ptr %fuel");
        for index in 0..VARIABLES {
            writeln!(self.body.slots, "  %x{index} = alloca i8").unwrap();
            let address = self.offset("%in", index);
            let byte = self.emit(format_args!("load i8, ptr {address}"));
            self.line(format_args!("store i8 {byte}, ptr %x{index}"));
        }
        self.steps(3);
        self.line("br label %out");
        self.open("out");
        let hash = self.emit("load i32, ptr %hash");
        self.line(format_args!("ret i32 {hash}"));
        self.finish_function(&format!("i32 {name}(ptr %in) noinline"));
        self.body = caller;
        let mut sum = "0".to_owned();
        for run in 0..RUNS {
            let input = self.offset("%m", INPUTS.start + 8 * run);
            let hash = self.emit(format_args!("call i32 {name}(ptr {input})"));
            sum = self.emit(format_args!("add i32 {sum}, {hash}"));
        }
        self.observe(&sum, I32);
    }

    fn small_number(&mut self) -> String {
        self.random.word("0 0 1 1 -1 2 3 8 -2 126 127 -128 -127").to_owned()
    }

    /// A variable's slot, or one of two bytes in memory.
    fn byte_place(&mut self) -> String {
        match self.random.below(VARIABLES + 2) {
            index @ ..VARIABLES => format!("%x{index}"),
            offset => self.offset("%in", offset),
        }
    }

    fn leave_if(&mut self, condition: &str) {
        let next = self.name("on");
        self.line(format_args!("br i1 {condition}, label %out, label %{next}"));
        self.open(&next);
    }

    /// Now and then with a test for overflow, after which a promise is true.
    fn byte_sum(&mut self, op: &str, a: &str, b: &str) -> String {
        let mut promise = String::new();
        if self.random.one_in(3) {
            let sign = self.random.word("s u");
            let name = format!("{sign}{op}.with.overflow.i8");
            let pair = self.intrinsic("{ i8, i1 }", &name, &[(&"i8", a), (&"i8", b)]);
            let overflows = self.emit(format_args!("extractvalue {{ i8, i1 }} {pair}, 1"));
            self.leave_if(&overflows);
            promise = format!("n{sign}w");
        }
        self.emit(format_args!("{op} {promise} i8 {a}, {b}"))
    }

    fn byte(&mut self, depth: u32) -> String {
        if depth == 0 || self.random.one_in(2) {
            let place = self.byte_place();
            return self.emit(format_args!("load i8, ptr {place}"));
        }
        let a = self.byte(depth - 1);
        let b = if self.random.one_in(2) { self.small_number() } else { self.byte(depth - 1) };
        match self.random.word("add add add sub sub mul and or lshr ashr urem sdiv umin umax smin smax usub.sat") {
            op @ ("add" | "sub" | "mul") => self.byte_sum(op, &a, &b),
            op @ ("and" | "or") => self.emit(format_args!("{op} i8 {a}, {b}")),
            op @ ("lshr" | "ashr") => {
                let count = self.random.below(8);
                self.emit(format_args!("{op} i8 {a}, {count}"))
            }
            op @ ("urem" | "sdiv") => {
                let may_trap = self.emit(format_args!("icmp sle i8 {b}, 0"));
                self.leave_if(&may_trap);
                self.emit(format_args!("{op} i8 {a}, {b}"))
            }
            op => self.intrinsic("i8", &format!("{op}.i8"), &[(&"i8", &a), (&"i8", &b)]),
        }
    }

    fn byte_test(&mut self) -> String {
        let a = self.byte(1);
        let b = if self.random.one_in(3) { self.small_number() } else { self.byte(1) };
        let predicate = self.random.word(PREDICATES);
        if !self.random.one_in(6) {
            return self.emit(format_args!("icmp {predicate} i8 {a}, {b}"));
        }
        let [a, b] = [a, b].map(|byte| {
            let extension = self.random.word("zext sext");
            self.emit(format_args!("{extension} i8 {byte} to i32"))
        });
        self.emit(format_args!("icmp {predicate} i32 {a}, {b}"))
    }

    fn hash_in(&mut self, ty: &str, value: &str) {
        let wide = self.emit(format_args!("zext {ty} {value} to i32"));
        let hash = self.emit("load i32, ptr %hash");
        let scaled = self.emit(format_args!("mul i32 {hash}, 31"));
        let sum = self.emit(format_args!("add i32 {scaled}, {wide}"));
        self.line(format_args!("store i32 {sum}, ptr %hash"));
    }

    fn steps(&mut self, depth: u32) {
        for _ in 0..1 + self.random.below(3) {
            match self.random.below(if depth == 0 { 4 } else { 10 }) {
                0 | 1 => {
                    let outcome = self.byte_test();
                    self.hash_in("i1", &outcome);
                }
                2 => {
                    let byte = self.byte(2);
                    self.hash_in("i8", &byte);
                }
                3 => {
                    let byte = if self.random.one_in(3) { self.small_number() } else { self.byte(2) };
                    let place = self.byte_place();
                    self.line(format_args!("store i8 {byte}, ptr {place}"));
                }
                4..=7 => self.two_ways(depth - 1),
                _ => self.count(depth - 1),
            }
        }
    }

    fn two_ways(&mut self, depth: u32) {
        let mut condition = self.byte_test();
        if self.random.one_in(5) {
            let second = self.byte_test();
            let op = self.random.word("and or");
            condition = self.emit(format_args!("{op} i1 {condition}, {second}"));
        }
        let [then, otherwise, join] = ["then", "else", "join"].map(|name| self.name(name));
        self.line(format_args!("br i1 {condition}, label %{then}, label %{otherwise}"));
        self.open(&then);
        self.steps(depth);
        self.line(format_args!("br label %{join}"));
        self.open(&otherwise);
        if self.random.one_in(2) {
            self.steps(0);
        }
        let next = if self.random.one_in(5) { "out" } else { &join };
        self.line(format_args!("br label %{next}"));
        self.open(&join);
    }

    /// A loop that counts a variable up or down to a limit, with its test at the top or at the bottom.
    fn count(&mut self, depth: u32) {
        let counter = format!("%x{}", self.random.below(VARIABLES));
        let limit = self.byte(0);
        if self.random.one_in(2) {
            let first = self.small_number();
            self.line(format_args!("store i8 {first}, ptr {counter}"));
        }
        let rises = !self.random.one_in(3);
        let going = self.random.word(if rises { "ult slt ne ule sle" } else { "ugt sgt ne uge sge" });
        let [header, body, exit] = ["header", "body", "exit"].map(|name| self.name(name));
        let test = |writer: &mut Writer, predicate: &str| {
            let value = writer.emit(format_args!("load i8, ptr {counter}"));
            writer.emit(format_args!("icmp {predicate} i8 {value}, {limit}"))
        };
        let go_on = |writer: &mut Writer, predicate: Option<&str>, to: &str| match predicate {
            Some(predicate) => {
                let goes_on = test(writer, predicate);
                writer.line(format_args!("br i1 {goes_on}, label %{to}, label %{exit}"));
            }
            None => writer.line(format_args!("br label %{to}")),
        };
        let other = self.random.word(PREDICATES);
        let guard = self.random.pick(&[None, Some(going), Some(other)]);
        let [top, bottom] = if self.random.one_in(2) { [Some(going), None] } else { [None, Some(going)] };
        go_on(self, guard, &header);
        self.open(&header);
        go_on(self, top, &body);
        self.open(&body);
        let fuel = self.emit("load i32, ptr %fuel");
        let left = self.emit(format_args!("sub i32 {fuel}, 1"));
        self.line(format_args!("store i32 {left}, ptr %fuel"));
        let is_spent = self.emit(format_args!("icmp eq i32 {left}, 0"));
        self.leave_if(&is_spent);
        let asked = self.random.word(PREDICATES);
        let outcome = test(self, asked);
        self.hash_in("i1", &outcome);
        self.steps(depth);
        let value = self.emit(format_args!("load i8, ptr {counter}"));
        let step = self.random.word("1 1 1 2 3");
        let next = self.byte_sum(if rises { "add" } else { "sub" }, &value, step);
        self.line(format_args!("store i8 {next}, ptr {counter}"));
        go_on(self, bottom, &header);
        self.open(&exit);
    }
}
