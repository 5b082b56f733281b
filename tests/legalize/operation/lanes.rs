//! Operations that move lanes.

use std::fmt::Write;

use super::{FLOATS, RESULT, Type, Value, Writer, int};

impl Writer<'_> {
    pub(super) fn move_lanes(&mut self, ty: Type) -> Value {
        let (a, suffix) = (self.load(ty), ty.suffix());
        let lane = self.below(ty.lanes) as i64;
        let index = if self.below(2) == 0 { self.load(int(64)) } else { self.constant(int(64), |_| lane) };
        match self.below(10) {
            0 => self.emit(ty.by(0), format!("extractelement {a}, {index}")),
            1 => {
                let scalar = self.operand(ty.by(0));
                self.emit(ty, format!("insertelement {a}, {scalar}, {index}"))
            }
            2 => (0..ty.lanes).fold(Value { ty, name: "poison".into() }, |vector, at| {
                let from = self.below(ty.lanes);
                let scalar = self.emit(ty.by(0), format!("extractelement {a}, i64 {from}"));
                self.emit(ty, format!("insertelement {vector}, {scalar}, i64 {at}"))
            }),
            3 | 4 => {
                let (b, length) = (self.operand(ty), self.pick(&[1, 2, 3, 4, 8, 16, ty.lanes]));
                self.shuffle(&a, &b, length)
            }
            5 | 6 => {
                let total = ty.bits * ty.lanes;
                let choices = [int(total), int(1), int(8), int(16), int(32), int(64), FLOATS[0], FLOATS[1], FLOATS[5]];
                let lane = self.pick(
                    &choices
                        .into_iter()
                        .filter(|lane| total.is_multiple_of(lane.bits) && total / lane.bits <= 256)
                        .collect::<Vec<_>>(),
                );
                let other = lane.by(if lane.bits == total { 0 } else { total / lane.bits });
                let (from, to) = if self.below(2) == 0 { (a, other) } else { (self.load(other), ty) };
                self.convert("bitcast", &from, to)
            }
            7 if ty.float.is_none() => {
                let name = self.word("add mul and or xor smin smax umin umax");
                self.call(ty.by(0), &format!("vector.reduce.{name}.{suffix}"), &[&a])
            }
            _ if ty.bits.is_power_of_two() && ty.bits >= 8 => {
                let (mask, address) = (self.operand(int(1).by(ty.lanes)), self.address(RESULT + 1));
                let [load, store] = ["load", "store"].map(|name| format!("@llvm.masked.{name}.{suffix}.p0"));
                self.out.declarations.push(format!("declare {ty} {load}(ptr, i32, {}, {ty})\n", mask.ty));
                self.out.declarations.push(format!("declare void {store}({ty}, ptr, i32, {})\n", mask.ty));
                if self.below(2) == 0 {
                    return self.emit(ty, format!("call {ty} {load}({address}, i32 1, {mask}, {a})"));
                }
                let _ = writeln!(self.out.body, "  call void {store}({a}, {address}, i32 1, {mask})");
                self.constant(int(8), |_| 0)
            }
            _ => a,
        }
    }

    pub(super) fn shuffle_registers(&mut self) -> Value {
        let lane = self.pick(&[int(8), int(16), int(32), int(64), FLOATS[0], FLOATS[1]]);
        let [from, to] = [(); 2].map(|()| self.pick(&[128, 128, 128, 256, 256, 512]) / lane.bits);
        let (ty, length) = (lane.by(from), self.pick(&[from, from, to]));
        let mut operands = [self.load(ty), self.load(ty)];
        if self.below(3) == 0 {
            operands[self.below(2)].name = "zeroinitializer".into();
        }
        self.shuffle(&operands[0], &operands[1], length)
    }

    /// Masks with the regularities that instructions have, and with some lanes left open and then cleared.
    pub(super) fn shuffle(&mut self, a: &Value, b: &Value, length: usize) -> Value {
        let count = a.ty.lanes;
        let (span, shape, start) = (self.pick(&[count, 2 * count]), self.below(9), self.below(2 * count));
        let (half, group) = ((128 / a.ty.bits).min(count), 1 << self.below(4));
        let noise: Vec<usize> = (0..length).map(|_| self.below(2 * count)).collect();
        let source = |at: usize| match shape {
            0 => start + at,
            1 => at % 2 * count + start / count * half / 2 + at / half * half + at % half / 2,
            2 => at + noise[at / group] % 2 * count,
            3 => 2 * at + start % 2,
            4 => noise[at / group] / group * group + at % group,
            5 => noise[at % half] / count * count + noise[at % half] % half + at / half * half,
            6 => {
                if start % 2 == 0 {
                    at ^ (start % count)
                } else {
                    noise[at / group]
                }
            }
            7 => {
                if at % group == start % 2 * (group - 1) {
                    count
                } else {
                    at + start % 2 * 2 - 1 + 2 * count
                }
            }
            _ => noise[at],
        };
        let openness = self.pick(&[0, 0, 1, 3]);
        let is_open: Vec<bool> = (0..length).map(|_| self.below(4) < openness).collect();
        let list = |item: &dyn Fn(usize) -> String| (0..length).map(item).collect::<Vec<_>>().join(", ");
        let mask = list(&|at| if is_open[at] { "i32 poison".into() } else { format!("i32 {}", source(at) % span) });
        let (ty, kept) = (a.ty.by(length), list(&|at| format!("i1 {}", !is_open[at])));
        let moved = self.emit(ty, format!("shufflevector {a}, {b}, <{length} x i32> <{mask}>"));
        self.emit(ty, format!("select <{length} x i1> <{kept}>, {moved}, {ty} zeroinitializer"))
    }
}
