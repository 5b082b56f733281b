//! Writes a random program as LLVM IR. Each variable is an `alloca`, so that promotion makes the merges.

use std::fmt::Write;

use crate::heap::{PRELUDE, WORDS};
use crate::program::{Action, DEOPT_CONSTANT, Shape, Step, VARIABLES};

/// In the lines below, `P` is a reference and `V` a vector of two.
const HELPERS: &str = r#"
declare P @llvm.experimental.gc.get.pointer.base.p1.p1(P)
declare i64 @llvm.experimental.gc.get.pointer.offset.p1(P)
!0 = !{!"branch_weights", i32 1000, i32 1}

define i64 @inner(i64 %seed) gc "statepoint-example" {
  %object = call P @allocate(i64 %seed)
  %word = getelementptr i64, P %object, i64 3
  call void @poll()
  %value = load i64, P %word
  ret i64 %value
}
"#;

/// Spells out `P` and `V`.
pub fn expand(text: &str) -> String {
    let text = text.replace('V', "<2 x P>").replace('P', "ptr addrspace(1)");
    format!("{PRELUDE}{text}")
}

#[derive(Default)]
struct Writer {
    slots: String,
    body: String,
    names: usize,
}

pub fn module(steps: &[Step]) -> String {
    let mut writer = Writer::default();
    for index in 0..VARIABLES {
        writeln!(writer.slots, "  %object{index} = alloca P\n  %cursor{index} = alloca P").unwrap();
    }
    writer.line("store i64 %seed, ptr %hash");
    writer.line("call void @escape(ptr %parked)");
    writer.steps(&steps[..1]);
    for index in 0..VARIABLES {
        let (object, element) = (writer.object(0), writer.value(&format!("getelementptr P, ptr %parked, i64 {index}")));
        writer.line(&format!("store {object}, ptr {element}"));
    }
    writer.steps(&steps[1..]);
    let hash = writer.hash();
    let Writer { slots, body, .. } = writer;
    expand(&format!(
        "{HELPERS}
define i64 @entry(i64 %seed) gc \"statepoint-example\" personality ptr @__gcc_personality_v0 {{
  %hash = alloca i64
  %vector = alloca V
  %parked = alloca [{VARIABLES} x P]
{slots}{body}  ret {hash}
}}
"
    ))
}

impl Writer {
    fn fresh(&mut self) -> String {
        self.names += 1;
        format!("%n{}", self.names)
    }

    fn line(&mut self, line: &str) {
        writeln!(self.body, "  {line}").unwrap();
    }

    fn value(&mut self, instruction: &str) -> String {
        let name = self.fresh();
        self.line(&format!("{name} = {instruction}"));
        name
    }

    /// A value with its type before it.
    fn typed(&mut self, ty: &str, instruction: &str) -> String {
        format!("{ty} {}", self.value(instruction))
    }

    /// Ends a block and starts the next.
    fn then(&mut self, terminator: &str, label: &str) {
        writeln!(self.body, "  {terminator}\n{}:", &label[1..]).unwrap();
    }

    fn hash(&mut self) -> String {
        self.typed("i64", "load i64, ptr %hash")
    }

    fn object(&mut self, index: usize) -> String {
        self.typed("P", &format!("load P, ptr %object{index}"))
    }

    fn cursor(&mut self, index: usize) -> String {
        self.typed("P", &format!("load P, ptr %cursor{index}"))
    }

    fn vector(&mut self) -> String {
        self.typed("V", "load V, ptr %vector")
    }

    fn set(&mut self, kind: &str, index: usize, instruction: &str) {
        let value = self.value(instruction);
        self.line(&format!("store P {value}, ptr %{kind}{index}"));
    }

    fn mix(&mut self, value: &str) {
        let hash = self.hash();
        let (product, high) = (self.value(&format!("mul {hash}, 1000003")), self.value(&format!("lshr {hash}, 31")));
        let partial = self.value(&format!("xor i64 {product}, {value}"));
        let mixed = self.value(&format!("xor i64 {partial}, {high}"));
        self.line(&format!("store i64 {mixed}, ptr %hash"));
    }

    fn mix_result(&mut self, instruction: &str) {
        let value = self.value(instruction);
        self.mix(&value);
    }

    fn pick(&mut self, mask: usize) -> String {
        self.mix("1");
        let hash = self.hash();
        let shifted = self.value(&format!("lshr {hash}, 20"));
        self.typed("i64", &format!("and i64 {shifted}, {mask}"))
    }

    /// True if the pick is 0.
    fn coin(&mut self) -> String {
        let bit = self.pick(1);
        self.typed("i1", &format!("icmp eq {bit}, 0"))
    }

    fn steps(&mut self, steps: &[Step]) {
        for step in steps {
            match step {
                &Step::Do(action, a, b) => self.act(action, a, b),
                Step::Nest(shape, first, second) => self.nest(*shape, first, second),
            }
        }
    }

    fn nest(&mut self, shape: Shape, first: &[Step], second: &[Step]) {
        let (one, two, done) = (self.fresh(), self.fresh(), self.fresh());
        let (to_one, to_two, to_done) =
            (format!("br label {one}"), format!("br label {two}"), format!("br label {done}"));
        let either = |writer: &mut Writer| format!("br {}, label {one}, label {two}", writer.coin());
        let invoke = |writer: &mut Writer, normal: &str| {
            format!("invoke void @throw_if({}) to label {normal} unwind label {two}", writer.pick(1))
        };
        let count = self.fresh();
        writeln!(self.slots, "  {count} = alloca i64").unwrap();
        self.line(&format!("store i64 3, ptr {count}"));

        let opening = match shape {
            Shape::Either | Shape::TwoEntryLoop => either(self),
            Shape::Loop => to_one,
            Shape::Try => invoke(self, &one),
        };
        self.then(&opening, &one);
        self.steps(first);
        let middle = match shape {
            Shape::Either => to_done.clone(),
            Shape::Loop | Shape::TwoEntryLoop => to_two,
            Shape::Try => invoke(self, &done),
        };
        self.then(&middle, &two);
        if let Shape::Try = shape {
            self.value("landingpad token cleanup");
        }
        self.steps(second);
        if let Shape::Either | Shape::Try = shape {
            return self.then(&to_done, &done);
        }
        let before = self.value(&format!("load i64, ptr {count}"));
        let left = self.value(&format!("sub i64 {before}, 1"));
        self.line(&format!("store i64 {left}, ptr {count}"));
        let again = self.value(&format!("icmp ne i64 {left}, 0"));
        self.then(&format!("br i1 {again}, label {one}, label {done}"), &done);
    }

    fn act(&mut self, action: Action, a: usize, b: usize) {
        // What an action does not use is dead code.
        let (object_a, object_b, cursor_a, cursor_b) = (self.object(a), self.object(b), self.cursor(a), self.cursor(b));
        let (vector, hash) = (self.vector(), self.hash());
        let offset_of = |cursor: &str| format!("call i64 @llvm.experimental.gc.get.pointer.offset.p1({cursor})");
        match action {
            Action::Allocate => {
                self.mix("2");
                let hash = self.hash();
                self.set("object", a, &format!("call P @allocate({hash})"));
            }
            Action::Link => self.line(&format!("store {object_b}, {object_a}")),
            Action::Follow => self.set("object", a, &format!("load P, {object_b}")),
            Action::Point => self.set("cursor", a, &format!("getelementptr i64, {object_b}, i64 {}", b + 1)),
            Action::PointAnywhere => {
                let pointer = [1, 1, 3].into_iter().fold(object_b, |pointer, mask| {
                    let words = self.pick(mask);
                    self.typed("P", &format!("getelementptr i64, {pointer}, {words}"))
                });
                self.set("cursor", a, &format!("getelementptr i8, {pointer}, i64 8"));
            }
            Action::Advance => {
                let offset = self.value(&offset_of(&cursor_a));
                let is_last = self.value(&format!("icmp eq i64 {offset}, {}", 8 * WORDS));
                let [first, next] = [1 - WORDS as i64, 1]
                    .map(|words| self.value(&format!("getelementptr i64, {cursor_a}, i64 {words}")));
                self.set("cursor", a, &format!("select i1 {is_last}, P {first}, P {next}"));
            }
            Action::Choose => {
                let coin = self.coin();
                self.set("cursor", a, &format!("select {coin}, {cursor_a}, {cursor_b}"));
            }
            Action::Read => self.mix_result(&format!("load i64, {cursor_a}")),
            Action::Write => self.line(&format!("store {hash}, {cursor_a}")),
            Action::Detour => {
                let away = self.value(&format!("getelementptr i8, {cursor_a}, i64 {}", 1i64 << 36));
                self.line("call void @poll()");
                self.set("cursor", a, &format!("getelementptr i8, P {away}, i64 {}", -1i64 << 36));
            }
            Action::Query => {
                self.set("object", a, &format!("call P @llvm.experimental.gc.get.pointer.base.p1.p1({cursor_b})"));
                self.mix_result(&offset_of(&cursor_b));
            }
            Action::Poll => self.line("call void @poll()"),
            Action::RarePoll => {
                let (coin, slow, done) = (self.coin(), self.fresh(), self.fresh());
                self.then(&format!("br {coin}, label {done}, label {slow}, !prof !0"), &slow);
                self.line("call void @poll()");
                self.then(&format!("br label {done}"), &done);
            }
            Action::Inspect => self.mix_result(&format!(
                "call i64 @inspect() [ \"deopt\"({hash}, i64 {DEOPT_CONSTANT}, {cursor_a}, {cursor_b}, {vector}) ]"
            )),
            Action::Pack => {
                let half = self.value(&format!("insertelement V poison, {cursor_a}, i64 0"));
                let whole = self.value(&format!("insertelement V {half}, {cursor_b}, i64 1"));
                self.line(&format!("store V {whole}, ptr %vector"));
            }
            Action::SwapLanes => {
                let swapped = self.value(&format!("shufflevector {vector}, V poison, <2 x i32> <i32 1, i32 0>"));
                self.line(&format!("store V {swapped}, ptr %vector"));
            }
            Action::Unpack => {
                let lane = self.pick(1);
                self.set("cursor", a, &format!("extractelement {vector}, {lane}"));
            }
            Action::Park => {
                let index = self.pick(VARIABLES - 1);
                let element = self.value(&format!("getelementptr P, ptr %parked, {index}"));
                self.line(&format!("store {object_b}, ptr {element}"));
            }
            Action::Unpark => {
                let element = self.value(&format!("getelementptr P, ptr %parked, i64 {b}"));
                self.set("object", a, &format!("load P, ptr {element}"));
            }
            Action::CallBack => self.mix_result(&format!("call i64 @call_back(ptr @inner, {hash})")),
        }
    }
}
