//! Functions, branches, loops and calls. Every loop runs a few times at most.

use std::fmt::Write;

use super::memory::Place;
use super::types::{I1, I32, I64, Type};
use super::{Body, GLOBALS, INPUTS, MEMORY, NATIVE, SCOPED, SETTINGS, TAGGED, UNSHARED, Writer};

/// A block that jumps to a join, and its value for each of the join's phis.
type Arrival = (String, Vec<String>);

pub(super) fn place(base: &str, size: u32, align: u32) -> Place {
    Place { base: base.into(), size, align }
}

impl Writer {
    /// Writes `@test`, which works out the pointers and arguments, and `@body`, which holds the statements.
    pub(super) fn entry(&mut self) {
        let [far, apart] = [0, 1].map(|index| self.setting(index));
        let far = self.emit(format_args!("mul i64 {far}, {}", MEMORY - 64));
        let p = self.emit(format_args!("getelementptr i8, ptr %m, i64 {far}"));
        let q = self.emit(format_args!("getelementptr i64, ptr {p}, i64 {apart}"));
        let r = self.offset("%m", UNSHARED);
        let (args, params) = self.arguments(4);
        self.line(format_args!("call void @body(ptr {p}, ptr {q}, ptr {r}, ptr %m{args}) noinline"));
        let globals = self.offset("%m", GLOBALS);
        self.copy("memcpy", &format!("align 8 {globals}"), "align 8 @global", "32");
        self.line("ret void");
        self.finish_function("void @test(ptr %m)");
        self.declarations.insert(
            "@global = internal global [4 x i64] [i64 1, i64 -2, i64 3, i64 81985529216486895], align 16\n".into(),
        );

        self.body.places = vec![place("%p", 64, 32), place("%q", 32, 8), place("%r", 64, 32), place("@global", 32, 16)];
        let record = self.setting(2);
        self.line(format_args!("%t = getelementptr i8, ptr %m, i64 {TAGGED}"));
        self.line(format_args!("%u = getelementptr [16 x i8], ptr %t, i64 {record}"));
        self.line(format_args!("%s = getelementptr i8, ptr %m, i64 {}", SCOPED + 32));
        for _ in 0..self.random.below(3) {
            self.slot();
        }
        let turn = self.random.below(self.body.places.len() as u32);
        self.body.places.rotate_left(turn as usize);
        let params = self.parameters(&params);
        self.statements(u32::MAX);
        self.close_scope(0);
        self.line("ret void");
        self.finish_function(&format!("void @body(ptr %p, ptr %q, ptr noalias %r, ptr %m{params})"));
    }

    pub(super) fn one_block(&mut self) {
        self.body.places = vec![place("%p", 64, 16), place("%q", 32, 8)];
        self.statements(u32::MAX);
        self.close_scope(0);
        self.line("ret void");
        self.finish_function("void @body(ptr %p, ptr %q, ptr %m)");
    }

    fn setting(&mut self, index: u32) -> String {
        let address = self.offset("%m", SETTINGS + index);
        let byte = self.emit(format_args!("load i8, ptr {address}"));
        self.emit(format_args!("zext i8 {byte} to i64"))
    }

    pub(super) fn finish_function(&mut self, head: &str) {
        let Body { slots, text, .. } = std::mem::take(&mut self.body);
        writeln!(self.functions, "define {head} {{\nentry:\n{slots}{text}}}").unwrap();
    }

    /// A new slot with known contents, which later statements may use.
    fn slot(&mut self) -> String {
        let (name, size) = (self.name("%slot"), self.random.pick(&[4, 8, 8, 16, 16, 32]));
        let align = self.random.pick(if self.has(NATIVE) { &[4, 8, 16, 64] } else { &[4, 8] });
        writeln!(self.body.slots, "  {name} = alloca [{size} x i8], align {align}").unwrap();
        self.intrinsic("void", "lifetime.start.p0", &[(&I64, &size.to_string()), (&"ptr", &name)]);
        let offset = INPUTS.start + 8 * self.random.below(8);
        let from = self.offset("%m", offset);
        if size <= 8 {
            let value = self.emit(format_args!("load i{}, ptr {from}, align 8", 8 * size));
            self.line(format_args!("store i{} {value}, ptr {name}, align {align}", 8 * size));
        } else {
            self.copy("memcpy", &format!("align {align} {name}"), &format!("align 8 {from}"), &size.to_string());
        }
        self.body.places.insert(0, place(&name, size, align));
        name
    }

    /// Arguments to follow `taken` others, and each one's type and attribute.
    fn arguments(&mut self, taken: u32) -> (String, Vec<(Type, &'static str)>) {
        let count = self.random.below(if self.has(NATIVE) { 12 } else { 6 - taken });
        let (mut args, mut params) = (String::new(), Vec::new());
        for _ in 0..count {
            let ty = self.any_type();
            let narrow = ty.lanes == 0 && !ty.is_float() && matches!(ty.bits, 1 | 8 | 16);
            let attribute = if narrow { self.random.pick(&["", " zeroext", " signext"]) } else { "" };
            write!(args, ", {ty}{attribute} {}", self.operand(ty, 0)).unwrap();
            params.push((ty, attribute));
        }
        (args, params)
    }

    fn parameters(&mut self, params: &[(Type, &str)]) -> String {
        self.body.block = "entry".into();
        let declare = |&(ty, attribute): &(Type, &str)| {
            let name = self.name("%a");
            self.publish(&name, ty);
            format!(", {ty}{attribute} {name}")
        };
        params.iter().map(declare).collect()
    }

    pub(super) fn control(&mut self) {
        match self.random.below(16) {
            0..=3 => self.branch(),
            4 | 5 => self.switch(),
            6..=8 => self.repeat(),
            9 | 10 => self.call(),
            11..=13 => self.never(),
            14 => self.early_return(),
            _ if self.has(NATIVE) || self.body.slots.len() < 100 => {
                let (slot, count) = (self.slot(), 1 + self.random.below(5));
                self.statements(count);
                let size = self.body.places.remove(0).size;
                self.intrinsic("void", "lifetime.end.p0", &[(&I64, &size.to_string()), (&"ptr", &slot)]);
            }
            _ => self.branch(),
        }
    }

    pub(super) fn open(&mut self, block: &str) {
        writeln!(self.body.text, "{block}:").unwrap();
        self.body.block = block.into();
    }

    fn phi_types(&mut self) -> Vec<Type> {
        (0..self.random.below(4)).map(|_| self.any_type()).collect()
    }

    fn arrival(&mut self, types: &[Type]) -> Arrival {
        let values = types.iter().map(|&ty| self.operand(ty, self.depth.min(1))).collect();
        (self.body.block.clone(), values)
    }

    /// A few statements whose values end with them, but for those that go to phis.
    fn scope(&mut self, types: &[Type]) -> Arrival {
        let (first, count) = (self.body.values.len(), self.random.below(5));
        self.statements(count);
        let arrival = self.arrival(types);
        self.close_scope(first);
        arrival
    }

    fn arm(&mut self, block: &str, types: &[Type], join: &str) -> Arrival {
        self.open(block);
        let arrival = self.scope(types);
        self.line(format_args!("br label %{join}"));
        arrival
    }

    fn join(&mut self, block: &str, types: &[Type], arrivals: &[Arrival]) {
        self.open(block);
        for (index, &ty) in types.iter().enumerate() {
            let sources: Vec<_> =
                arrivals.iter().map(|(from, values)| format!("[ {}, %{from} ]", values[index])).collect();
            let phi = self.emit(format_args!("phi {ty} {}", sources.join(", ")));
            self.publish(&phi, ty);
        }
    }

    fn branch(&mut self) {
        let [then, otherwise, join] = ["then", "else", "join"].map(|prefix| self.name(prefix));
        let (types, condition) = (self.phi_types(), self.condition(I1, self.depth));
        let mut arrivals = Vec::new();
        let style = self.random.below(3);
        if style == 0 {
            arrivals.push(self.arrival(&types));
        }
        self.line(format_args!(
            "br i1 {condition}, label %{then}, label %{}",
            if style == 0 { &join } else { &otherwise }
        ));
        if style == 1 {
            // The first arm may go on into the second, as `a && b` does.
            self.open(&then);
            let first = self.body.values.len();
            let (condition, arrival) = (self.condition(I1, 1), self.scope(&types));
            self.close_scope(first);
            arrivals.push(arrival);
            self.line(format_args!("br i1 {condition}, label %{join}, label %{otherwise}"));
        } else {
            arrivals.push(self.arm(&then, &types, &join));
        }
        if style != 0 {
            arrivals.push(self.arm(&otherwise, &types, &join));
        }
        self.join(&join, &types, &arrivals);
    }

    fn switch(&mut self) {
        let (types, join) = (self.phi_types(), self.name("join"));
        let ty = if self.random.one_in(8) { Type::int(self.random.pick(&[1, 1, 2, 5])) } else { self.scalar_integer() };
        let base = self.random.edge(ty.bits.clamp(2, 64) - 1) / 2;
        let stride = self.random.pick(&[1, 1, 1, 2, 3]);
        let mut selector = self.value(ty, 1);
        if ty.bits >= 8 && !self.random.one_in(4) {
            let few = self.emit(format_args!("and {ty} {selector}, 15"));
            selector = self.emit(format_args!("add {ty} {few}, {base}"));
        }
        let arms: Vec<String> = (0..2 + self.random.below(5)).map(|_| self.name("case")).collect();
        let mut values: Vec<i128> =
            (0..arms.len() as i128 + i128::from(self.random.below(10))).map(|at| base + at * stride).collect();
        values.extend((0..self.random.below(3)).map(|_| self.random.edge(ty.bits)));
        let spare_bits = 128u32.saturating_sub(ty.bits);
        values.iter_mut().for_each(|value| *value = *value << spare_bits >> spare_bits);
        values.sort_unstable();
        values.dedup();
        if self.random.one_in(4) {
            values.truncate(self.random.below(3) as usize);
        }
        let case = |(at, value): (usize, &i128)| {
            let arm = if at + 1 < arms.len() { arms[at + 1].clone() } else { self.random.pick(&arms) };
            format!("\n    {ty} {value}, label %{arm}")
        };
        let cases: String = values.iter().enumerate().map(case).collect();
        self.line(format_args!("switch {ty} {selector}, label %{} [{cases} ]", arms[0]));
        let constants_only = self.random.one_in(4) && !types.iter().any(|ty| ty.is_float());
        let mut arrivals = Vec::new();
        for (at, arm) in arms.iter().enumerate() {
            if constants_only {
                self.open(arm);
                arrivals.push((arm.clone(), types.iter().map(|&ty| self.constant(ty)).collect()));
                self.line(format_args!("br label %{join}"));
            } else if let Some(next) = arms.get(at + 1).filter(|_| self.random.one_in(4)) {
                self.arm(arm, &[], next);
            } else {
                arrivals.push(self.arm(arm, &types, &join));
            }
        }
        self.join(&join, &types, &arrivals);
    }

    fn repeat(&mut self) {
        let [head, rest, exit] = ["loop", "rest", "exit"].map(|prefix| self.name(prefix));
        let (counter, step) = (self.random.pick(&[I32, I64]), self.random.pick(&[1, 1, 2, -1]));
        let rounds = if self.random.one_in(2) {
            (1 + self.random.below(5)).to_string()
        } else {
            let any = self.value(counter, 0);
            let few = self.emit(format_args!("and {counter} {any}, 3"));
            self.emit(format_args!("add nuw nsw {counter} {few}, 1"))
        };
        let end = if rounds.starts_with('%') {
            self.emit(format_args!("mul {counter} {rounds}, {step}"))
        } else {
            (rounds.parse::<i32>().unwrap() * step).to_string()
        };
        let types = self.phi_types();
        let (before, initial) = self.arrival(&types);
        self.line(format_args!("br label %{head}"));
        self.open(&head);
        let phis_at = self.body.text.len();
        let (index, next) = (self.name("%i"), self.name("%i"));
        self.publish(&index, counter);
        let phis: Vec<String> = types.iter().map(|_| self.name("%carried")).collect();
        phis.iter().zip(&types).for_each(|(phi, &ty)| self.publish(phi, ty));
        let walks = step > 0 && self.body.result.is_none() && self.random.one_in(2);
        if walks {
            let element = self.emit(format_args!("getelementptr inbounds i32, ptr %p, {counter} {index}"));
            self.body.places.insert(0, place(&element, 32, 4));
        }
        let count = self.random.below(4);
        self.statements(count);
        if self.random.one_in(3) {
            let condition = self.condition(I1, 1);
            self.line(format_args!("br i1 {condition}, label %{exit}, label %{rest}"));
            self.open(&rest);
        }
        let (latch, carried) = self.scope(&types);
        self.body.places.drain(..usize::from(walks));
        self.line(format_args!("{next} = add nsw {counter} {index}, {step}"));
        let predicate = self.random.word(if step > 0 { "ne slt ult" } else { "ne sgt" });
        let again = self.emit(format_args!("icmp {predicate} {counter} {next}, {end}"));
        self.line(format_args!("br i1 {again}, label %{head}, label %{exit}"));
        let mut text = format!("  {index} = phi {counter} [ 0, %{before} ], [ {next}, %{latch} ]\n");
        for (((phi, ty), initial), carried) in phis.iter().zip(&types).zip(initial).zip(carried) {
            writeln!(text, "  {phi} = phi {ty} [ {initial}, %{before} ], [ {carried}, %{latch} ]").unwrap();
        }
        self.body.text.insert_str(phis_at, &text);
        self.open(&exit);
    }

    /// Code behind a condition that is never true, though the compiler cannot know it.
    fn never(&mut self) {
        let [dead, join] = ["never", "join"].map(|prefix| self.name(prefix));
        let (types, zero) = (self.phi_types(), self.setting(3));
        let skipping = self.arrival(&types);
        let condition = self.emit(format_args!("icmp ne i64 {zero}, 0"));
        self.line(format_args!("br i1 {condition}, label %{dead}, label %{join}"));
        let was_dead = std::mem::replace(&mut self.dead, true);
        self.body.places.push(place("null", 64, 1));
        let arrivals = [skipping, self.arm(&dead, &types, &join)];
        self.body.places.pop();
        self.dead = was_dead;
        self.join(&join, &types, &arrivals);
    }

    fn early_return(&mut self) {
        let [leave, stay] = ["leave", "stay"].map(|prefix| self.name(prefix));
        let condition = self.condition(I1, 1);
        self.line(format_args!("br i1 {condition}, label %{leave}, label %{stay}"));
        self.open(&leave);
        self.finish_with_return();
        self.open(&stay);
    }

    fn finish_with_return(&mut self) {
        let result = self.body.result;
        match (result, self.scope(result.as_slice()).1.first()) {
            (Some(ty), Some(value)) => self.line(format_args!("ret {ty} {value}")),
            _ => self.line("ret void"),
        }
    }

    /// Calls a new function, which gets one of the caller's places.
    fn call(&mut self) {
        let (name, result, lent) = (self.name("@f"), self.any_type(), self.random.pick(&self.body.places));
        let (args, params) = self.arguments(2);
        let convention = if self.has(NATIVE) { self.random.pick(&["", "", "fastcc "]) } else { "" };
        let value = self.emit(format_args!("call {convention}{result} {name}(ptr {}, ptr %m{args})", lent.base));
        let places = vec![place("%lent", lent.size, lent.align), place("@global", 32, 16)];
        let caller = std::mem::replace(&mut self.body, Body { result: Some(result), places, ..Body::default() });
        let params = self.parameters(&params);
        self.finish_with_return();
        let (linkage, attribute) =
            (self.random.word("internal dso_local"), self.random.word("noinline nounwind alwaysinline"));
        self.finish_function(&format!("{linkage} {convention}{result} {name}(ptr %lent, ptr %m{params}) {attribute}"));
        self.body = caller;
        self.publish(&value, result);
    }
}
