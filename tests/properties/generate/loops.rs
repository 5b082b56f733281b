//! Loop nests as a front end writes them, with every variable in a slot: counted or not, tested at the top or at the
//! bottom, with counters that are narrow or wrap, and with checked and unchecked accesses to arrays.
//!
//! Each nest is a function of its own, which gives a digest of its variables and of the arrays.

use std::fmt::Write;

use super::control::place;
use super::types::{I1, I8, I32, I64, Type};
use super::{Body, INPUTS, Writer};

/// Each array with its size in bytes. The first two may overlap, and the first may lie against a faulting page.
const ARRAYS: [(&str, u32); 4] = [("%p", 64), ("%q", 32), ("%r", 64), ("@global", 32)];
const I16: Type = Type::int(16);
/// The most trips of a loop that its test may not end.
const FUEL: u32 = 30;

const METADATA: &str = r#"!30 = !{!"branch_weights", i32 2000, i32 1}
!31 = !{!"llvm.loop.mustprogress"}
!32 = !{!"llvm.loop.unroll.count", i32 2}
!33 = !{!"llvm.loop.unroll.count", i32 3}
!41 = distinct !{!41, !31}
!42 = distinct !{!42, !32}
!43 = distinct !{!43, !33}
"#;

/// What the statements in a loop know of it.
struct Trip {
    ty: Type,
    /// The counter's value in this trip, and an `i64` that counts the trips from 0.
    counter: String,
    number: String,
    /// The most times that the body runs, if only the loop's own test bounds that.
    most: u32,
    /// Whether the counter is small and never wraps.
    is_tame: bool,
    exit: String,
    /// Values from before the loop: small ones of the counter's type, and a truth.
    small: [String; 2],
    truth: String,
    /// A pointer that is null unless `length` is more than 0.
    header: String,
    length: String,
}

impl Writer {
    pub(super) fn loop_nest(&mut self) {
        let name = self.name("@nest");
        for (array, size) in ARRAYS {
            let start = INPUTS.start + 8 * self.random.below(16);
            let from = self.offset("%m", start);
            self.copy("memcpy", &format!("align 8 {array}"), &format!("align 8 {from}"), &size.to_string());
        }
        let digest = self.emit(format_args!("call i64 {name}(ptr %p, ptr %q, ptr %r, ptr %m)"));
        self.observe(&digest, I64);
        let places = ARRAYS.iter().map(|&(array, size)| place(array, size, 8)).collect();
        let body = Body { result: Some(I64), places, block: "entry".into(), ..Body::default() };
        let caller = std::mem::replace(&mut self.body, body);
        self.body.slots.push_str("  %digest = alloca i64\n");
        self.line("store i64 1, ptr %digest");
        if self.random.one_in(6) {
            self.pointer_loop();
        } else {
            self.one_loop(0);
        }
        for (array, size) in ARRAYS {
            for offset in (0..size).step_by(8) {
                let address = self.offset(array, offset);
                let word = self.emit(format_args!("load i64, ptr {address}"));
                self.digest(&word, I64);
            }
        }
        self.close_scope(0);
        let digest = self.emit("load i64, ptr %digest");
        self.line(format_args!("ret i64 {digest}"));
        let attribute = self.random.pick(&["noinline", "noinline", "noinline", "noinline optsize", "alwaysinline"]);
        self.finish_function(&format!("internal i64 {name}(ptr %p, ptr %q, ptr noalias %r, ptr %m) {attribute}"));
        self.declarations.insert(METADATA.into());
        self.body = caller;
    }

    fn digest(&mut self, value: &str, ty: Type) {
        let value = if ty == I64 { value.into() } else { self.extend(value, ty) };
        let old = self.emit("load i64, ptr %digest");
        let scaled = self.emit(format_args!("mul i64 {old}, 33"));
        let new = self.emit(format_args!("add i64 {scaled}, {value}"));
        self.line(format_args!("store i64 {new}, ptr %digest"));
    }

    fn extend(&mut self, value: &str, ty: Type) -> String {
        let extension = self.random.word("sext zext");
        if ty == I64 { value.into() } else { self.emit(format_args!("{extension} {ty} {value} to i64")) }
    }

    fn variable(&mut self, ty: impl std::fmt::Display, initial: &str) -> String {
        let slot = self.name("%variable");
        writeln!(self.body.slots, "  {slot} = alloca {ty}").unwrap();
        self.line(format_args!("store {ty} {initial}, ptr {slot}"));
        slot
    }

    /// Adds to a variable, and gives its new value.
    fn advance(&mut self, slot: &str, ty: Type, operation: &str, step: impl std::fmt::Display) -> String {
        let old = self.emit(format_args!("load {ty}, ptr {slot}"));
        let new = self.emit(format_args!("{operation} {ty} {old}, {step}"));
        self.line(format_args!("store {ty} {new}, ptr {slot}"));
        new
    }

    /// A number from 0 to `mask` that the compiler does not know.
    fn unknown(&mut self, ty: Type, mask: u32) -> String {
        let any = self.input(ty);
        self.emit(format_args!("and {ty} {any}, {mask}"))
    }

    fn go_on_if(&mut self, condition: &str, otherwise: &str, is_rare: bool) {
        let onward = self.name("onward");
        let weights = if is_rare { ", !prof !30" } else { "" };
        self.line(format_args!("br i1 {condition}, label %{onward}, label %{otherwise}{weights}"));
        self.open(&onward);
    }

    fn one_loop(&mut self, depth: u32) {
        let [head, exit] = ["loop", "exit"].map(|prefix| self.name(prefix));
        let ty = self.random.pick(&[I8, I16, I32, I32, I32, I64, I64]);
        let is_tame = !self.random.one_in(3);
        let tests_first = !self.random.one_in(3);
        let step: i32 = self.random.pick(&[1, 1, 1, 1, -1, -1, 2, 3, -2]);

        // A loop that tests last makes at least one trip.
        let mask = self.random.pick(if depth == 0 { &[3, 7, 7, 31] } else { &[3, 7] });
        let mut most = mask + u32::from(!tests_first);
        let trips = if self.random.one_in(4) {
            most = self.random.pick(&[most, mask + 1]);
            most.to_string()
        } else {
            let few = self.unknown(ty, mask);
            self.emit(format_args!("add {ty} {few}, {}", u32::from(!tests_first)))
        };
        let way = self.emit(format_args!("mul {ty} {trips}, {}", step.abs()));
        let near = match self.random.below(3) {
            0 if is_tame => self.unknown(ty, 3),
            _ if is_tame => "0".into(),
            0 => self.input(ty),
            // Just below one of the places where numbers wrap.
            _ => (self.random.pick(&[-1, (1i128 << (ty.bits - 1)) - 1]) - i128::from(self.random.below(5))).to_string(),
        };
        let far = self.emit(format_args!("add {ty} {near}, {way}"));
        let (start, limit) = if step > 0 { (near, far) } else { (far, near) };
        let predicate = self.random.word(if step > 0 { "ne slt slt ult sle ule" } else { "ne sgt ugt sge" });
        let is_inclusive = predicate.ends_with('e') && predicate != "ne";
        let needs_fuel = !is_tame && predicate != "ne" && (is_inclusive || step.abs() > 1);
        most = if needs_fuel { FUEL } else { most + u32::from(is_inclusive) };
        let promises = match (is_tame, step > 0) {
            (true, true) => self.random.pick(&["", " nsw", " nuw", " nuw nsw"]),
            (true, false) => self.random.pick(&["", " nsw"]),
            (false, _) => "",
        };

        let small = [7, 3].map(|mask| self.unknown(ty, mask));
        let truth = self.comparison(I1, 0);
        let length = self.unknown(I64, 15);
        let is_empty = self.emit(format_args!("icmp eq i64 {length}, 0"));
        let header = self.emit(format_args!("select i1 {is_empty}, ptr null, ptr @global"));
        let counter_slot = self.variable(ty, &start);
        let number_slot = self.variable(I64, "0");
        self.line(format_args!("br label %{head}"));
        self.open(&head);
        let first_value = self.body.values.len();
        let counter = self.emit(format_args!("load {ty}, ptr {counter_slot}"));
        let number = self.emit(format_args!("load i64, ptr {number_slot}"));
        if tests_first {
            let goes_on = self.emit(format_args!("icmp {predicate} {ty} {counter}, {limit}"));
            self.go_on_if(&goes_on, &exit, false);
        }
        if needs_fuel {
            let has_fuel = self.emit(format_args!("icmp ult i64 {number}, {FUEL}"));
            self.go_on_if(&has_fuel, &exit, true);
        }
        self.publish(&counter, ty);
        let trip = Trip { ty, counter, number, most, is_tame, exit: exit.clone(), small, truth, header, length };
        for _ in 0..self.random.pick(&[0, 1, 1, 1, 1, 2, 2, 3]) {
            self.loop_statement(&trip, depth);
        }
        self.body.values.truncate(first_value);
        self.advance(&number_slot, I64, "add", 1);
        let next = self.advance(&counter_slot, ty, &format!("add{promises}"), step);
        let hints =
            self.random.pick(&["", "", "", "", "", "", ", !llvm.loop !41", ", !llvm.loop !42", ", !llvm.loop !43"]);
        if tests_first {
            self.line(format_args!("br label %{head}{hints}"));
        } else {
            let goes_on = self.emit(format_args!("icmp {predicate} {ty} {next}, {limit}"));
            self.line(format_args!("br i1 {goes_on}, label %{head}, label %{exit}{hints}"));
        }
        self.open(&exit);
        for (slot, ty) in [(counter_slot, ty), (number_slot, I64)] {
            if self.random.one_in(3) {
                let last = self.emit(format_args!("load {ty}, ptr {slot}"));
                self.digest(&last, ty);
            }
        }
    }

    /// Two pointers walk through arrays, until one meets its end or a counter runs out.
    fn pointer_loop(&mut self) {
        let [head, exit] = ["loop", "exit"].map(|prefix| self.name(prefix));
        let element = self.random.pick(&[I8, I16, I32]);
        let trips = self.unknown(I32, 7);
        let [target, source] = [(); 2].map(|()| {
            let array = self.random.pick(&ARRAYS).0;
            let skipped = self.random.below(2) * element.bytes();
            self.offset(array, skipped)
        });
        let end = self.emit(format_args!("getelementptr {element}, ptr {target}, i32 {trips}"));
        let slots = [&target, &source].map(|start| self.variable("ptr", start));
        let left_slot = self.variable(I32, &trips);
        self.line(format_args!("br label %{head}"));
        self.open(&head);
        let [target, source] = slots.each_ref().map(|slot| self.emit(format_args!("load ptr, ptr {slot}")));
        let left = self.emit(format_args!("load i32, ptr {left_slot}"));
        self.advance(&left_slot, I32, "add", -1);
        let goes_on = match self.random.word("ne ult sgt zero") {
            "sgt" => self.emit(format_args!("icmp sgt i32 {left}, 0")),
            "zero" => self.emit(format_args!("icmp ne i32 {left}, 0")),
            predicate => self.emit(format_args!("icmp {predicate} ptr {target}, {end}")),
        };
        self.go_on_if(&goes_on, &exit, false);
        let loaded = self.emit(format_args!("load {element}, ptr {source}, align 1"));
        match self.random.below(4) {
            0 => self.digest(&loaded, element),
            1 => self.line(format_args!("store {element} 0, ptr {target}, align 1")),
            _ => self.line(format_args!("store {element} {loaded}, ptr {target}, align 1")),
        }
        let promise = self.random.pick(&["", " inbounds"]);
        for (slot, pointer) in slots.iter().zip([target, source]) {
            let next = self.emit(format_args!("getelementptr{promise} {element}, ptr {pointer}, i64 1"));
            self.line(format_args!("store ptr {next}, ptr {slot}"));
        }
        self.line(format_args!("br label %{head}"));
        self.open(&exit);
    }

    fn loop_statement(&mut self, trip: &Trip, depth: u32) {
        match self.random.below(20) {
            0..=3 => self.checked_access(trip),
            4..=7 => self.sweep(trip),
            8 | 9 => {
                let value = self.affine(trip);
                self.digest(&value, trip.ty);
            }
            10 | 11 => self.read_header(trip),
            12 | 13 => self.update_field(trip),
            14 | 15 => {
                let join = self.name("join");
                let is_rare = self.random.one_in(3);
                let condition = match self.random.below(3) {
                    0 => self.emit(format_args!("trunc i64 {} to i1", trip.number)),
                    _ => trip.truth.clone(),
                };
                let first_value = self.body.values.len();
                let inside = self.name("inside");
                let weights = if is_rare { ", !prof !30" } else { "" };
                self.line(format_args!("br i1 {condition}, label %{join}, label %{inside}{weights}"));
                self.open(&inside);
                self.loop_statement(trip, depth);
                self.body.values.truncate(first_value);
                self.line(format_args!("br label %{join}"));
                self.open(&join);
            }
            16 => {
                let is_rare = self.random.one_in(2);
                let condition = if self.random.one_in(2) { trip.truth.clone() } else { self.comparison(I1, 1) };
                self.go_on_if(&condition, &trip.exit, is_rare);
            }
            17 | 18 if depth < 2 => self.one_loop(depth + 1),
            _ => {
                let first_value = self.body.values.len();
                self.statements(1);
                self.close_scope(first_value);
            }
        }
    }

    /// A value that follows the counter.
    fn affine(&mut self, trip: &Trip) -> String {
        let ty = trip.ty;
        // The counter is below 128, and two of these keep it below 2^13.
        let promise = if trip.is_tame && ty != I8 { self.random.pick(&["", " nsw", " nsw"]) } else { "" };
        let mut value = trip.counter.clone();
        for _ in 0..self.random.below(3) {
            let small = self.random.pick(&trip.small);
            let operand = self.random.pick(&[small.as_str(), small.as_str(), "1", "3", "7"]);
            value = match self.random.word("add add mul mul sub from shl") {
                "from" => self.emit(format_args!("sub{promise} {ty} {operand}, {value}")),
                "shl" => self.emit(format_args!("shl{promise} {ty} {value}, 1")),
                operation => self.emit(format_args!("{operation}{promise} {ty} {value}, {operand}")),
            };
        }
        value
    }

    /// Reads or writes an element.
    fn touch(&mut self, element: Type, address: &str, trip: &Trip) {
        if self.random.one_in(2) {
            let value = self.emit(format_args!("load {element}, ptr {address}, align 1"));
            self.digest(&value, element);
        } else {
            let value = self.convert(&trip.number, I64, element);
            self.line(format_args!("store {element} {value}, ptr {address}, align 1"));
        }
    }

    fn checked_access(&mut self, trip: &Trip) {
        let (array, size) = self.random.pick(&ARRAYS);
        let element = self.random.pick(&[I8, I8, I16, I32]);
        let narrow = self.affine(trip);
        let index = self.extend(&narrow, trip.ty);
        let capacity = size / element.bytes();
        let tests = match self.random.below(4) {
            0 => vec![format!("sge i64 {index}, 0"), format!("slt i64 {index}, {capacity}")],
            1 => vec![format!("uge i64 {}, {index}", capacity - 1)],
            2 if capacity >= 16 => vec![format!("ult i64 {index}, {}", trip.length)],
            _ => vec![format!("ult i64 {index}, {capacity}")],
        };
        for test in tests {
            let passes = self.emit(format_args!("icmp {test}"));
            self.go_on_if(&passes, &trip.exit, true);
        }
        let address = self.emit(format_args!("getelementptr inbounds {element}, ptr {array}, i64 {index}"));
        self.touch(element, &address, trip);
    }

    /// The address of a new element in each trip, which needs no check.
    fn sweep_address(&mut self, trip: &Trip, element: Type, spacing: u32, downwards: bool) -> Option<String> {
        let (array, size) = self.random.pick(&ARRAYS);
        let spare = (size / element.bytes()).checked_sub(trip.most * spacing)?;
        let mut index = self.emit(format_args!("mul i64 {}, {spacing}", trip.number));
        if downwards {
            index = self.emit(format_args!("sub i64 {}, {index}", (trip.most - 1) * spacing));
        }
        let skipped = match self.random.below(3) {
            0 if spare >= 15 => trip.length.clone(),
            _ => self.random.below(1 + spare.min(2)).to_string(),
        };
        let index = self.emit(format_args!("add i64 {index}, {skipped}"));
        Some(self.emit(format_args!("getelementptr inbounds {element}, ptr {array}, i64 {index}")))
    }

    fn sweep(&mut self, trip: &Trip) {
        let element = self.random.pick(if trip.most > 9 { &[I8] } else { &[I8, I16, I32] });
        let spacing = self.random.pick(&[1, 1, 1, 3]);
        let downwards = self.random.one_in(4);
        let Some(to) = self.sweep_address(trip, element, spacing, downwards) else { return };
        let value = match self.random.below(4) {
            0 => self.random.word("0 -1 5").to_owned(),
            1 => return self.touch(element, &to, trip),
            _ => match self.sweep_address(trip, element, spacing, downwards) {
                Some(from) => self.emit(format_args!("load {element}, ptr {from}, align 1")),
                None => self.convert(&trip.length, I64, element),
            },
        };
        self.line(format_args!("store {element} {value}, ptr {to}, align 1"));
    }

    /// Leaves the loop unless `trip.header` can be used.
    fn check_header(&mut self, trip: &Trip) {
        let passes = match self.random.below(2) {
            0 => self.emit(format_args!("icmp ult i64 {}, {}", trip.number, trip.length)),
            _ => self.emit(format_args!("icmp ne ptr {}, null", trip.header)),
        };
        self.go_on_if(&passes, &trip.exit, true);
    }

    /// A load and a division that only a check makes safe.
    fn read_header(&mut self, trip: &Trip) {
        if self.random.one_in(2) {
            self.line(format_args!("store i64 {}, ptr %r", trip.number));
        }
        self.check_header(trip);
        let mut value = self.emit(format_args!("load i64, ptr {}", trip.header));
        if self.random.one_in(3) {
            value = self.emit(format_args!("udiv i64 {value}, {}", trip.length));
        }
        self.digest(&value, I64);
    }

    fn update_field(&mut self, trip: &Trip) {
        let object = if self.random.one_in(3) {
            self.check_header(trip);
            &trip.header
        } else {
            self.random.pick(&ARRAYS).0
        };
        let offset = 8 * self.random.below(2);
        let field = self.offset(object, offset);
        let new = self.advance(&field, I64, "xor", &trip.number);
        self.digest(&new, I64);
    }
}
