//! Networks of operations that move bytes, with a little arithmetic between them, and values that several use.

use std::fmt::Write;

use super::{FLOATS, RESULT, Type, Value, Writer, int};

const LANES: [Type; 6] = [int(8), int(16), int(32), int(64), FLOATS[0], FLOATS[1]];

impl Writer<'_> {
    /// Stores some of the values on the way, and gives the last.
    pub(super) fn network(&mut self) -> Value {
        let size = self.pick(&[64, 128, 128, 128, 256, 256, 512]);
        let mut pool: Vec<Value> = (0..3).map(|_| self.leaf(size)).collect();
        let mut stored = 0;
        for _ in 0..1 + self.below(6) {
            let lane = self.pick(&LANES);
            let ty = lane.by((size / lane.bits).max(2));
            let [a, b] = [1, pool.len()].map(|among| {
                let value = pool[pool.len() - 1 - self.below(among + 1).min(pool.len() - 1)].clone();
                self.recast(&value, ty)
            });
            let value = self.network_step(&a, &b);
            if self.below(4) == 0 {
                stored += 1;
                let address = self.address(RESULT + 64 * stored);
                let _ = writeln!(self.out.body, "  store {value}, {address}, align 1");
            }
            pool.push(value);
        }
        pool.swap_remove(pool.len() - 1)
    }

    /// A load, which has to stay as it is if it is volatile.
    fn leaf(&mut self, size: usize) -> Value {
        let ty = int(8).by(size / 8);
        let loaded = self.load(ty);
        if self.below(2) == 0 {
            return loaded;
        }
        let address = self.address((self.operands - 1) % 3 * super::ROOM);
        self.emit(ty, format!("load volatile {ty}, {address}, align 1"))
    }

    /// The bytes of a value as another type, cut or repeated.
    fn recast(&mut self, value: &Value, ty: Type) -> Value {
        let size = value.ty.bits * value.ty.lanes;
        let cast = self.convert("bitcast", value, ty.by(size / ty.bits));
        self.select_lanes(&cast, &cast, (0..ty.lanes).map(|lane| lane % cast.ty.lanes))
    }

    fn select_lanes(&mut self, a: &Value, b: &Value, lanes: impl Iterator<Item = usize>) -> Value {
        let mask: Vec<String> = lanes.map(|lane| format!("i32 {lane}")).collect();
        self.emit(a.ty.by(mask.len()), format!("shufflevector {a}, {b}, <{} x i32> <{}>", mask.len(), mask.join(", ")))
    }

    fn network_step(&mut self, a: &Value, b: &Value) -> Value {
        let ty = a.ty;
        let count = ty.lanes;
        let is_int = ty.float.is_none();
        match self.below(12) {
            0 | 1 => (0..1 + self.below(count.min(6))).fold(a.clone(), |vector, _| {
                let scalar = self.scalar(b);
                let at = self.below(count);
                self.emit(ty, format!("insertelement {vector}, {scalar}, i64 {at}"))
            }),
            2 if is_int => {
                let mask = self.constant(ty, |this| this.pick(&[0, -1, -1, 0xff, !0xff]));
                let op = self.word("and and or");
                self.binary(op, a, &mask)
            }
            3 if is_int => {
                let count = 8 * self.below(ty.bits / 8) as i64;
                let count = self.constant(ty, |_| count);
                let op = self.word("shl lshr ashr");
                self.binary(op, a, &count)
            }
            4 if is_int && ty.bits < 64 && ty.bits * count <= 256 => {
                let op = self.word("zext sext");
                self.convert(op, a, int(2 * ty.bits).by(count))
            }
            5 if is_int && ty.bits > 8 && ty.bits * count >= 128 => {
                self.convert("trunc", a, int(ty.bits / 2).by(count))
            }
            // Neighbours, or operands that are shuffled alike.
            6 | 7 if is_int => {
                let noise: Vec<usize> = (0..count).map(|_| self.below(count)).collect();
                let [x, y] = match self.below(2) {
                    0 => [0, 1].map(|odd| self.select_lanes(a, b, (0..count).map(|lane| 2 * lane + odd))),
                    _ => [a, b].map(|own| self.select_lanes(own, own, noise.iter().copied())),
                };
                let op = self.word("add sub mul xor");
                self.binary(op, &x, &y)
            }
            8 if is_int => {
                let op = self.word("add sub or");
                (0..count.min(8)).fold(a.clone(), |vector, at| {
                    let [x, y] = [a, b].map(|own| {
                        let from = self.pick(&[at, at ^ 1]);
                        self.emit(ty.by(0), format!("extractelement {own}, i64 {from}"))
                    });
                    let scalar = self.binary(op, &x, &y);
                    self.emit(ty, format!("insertelement {vector}, {scalar}, i64 {at}"))
                })
            }
            9 if is_int && count <= 16 => (0..count).fold(a.clone(), |vector, at| {
                let index = self.emit(ty.by(0), format!("extractelement {b}, i64 {at}"));
                let scalar = self.emit(ty.by(0), format!("extractelement {a}, {index}"));
                self.emit(ty, format!("insertelement {vector}, {scalar}, i64 {at}"))
            }),
            _ => self.shuffle(a, b, count),
        }
    }

    /// A lane of a vector, a load from among the operands, or a constant.
    fn scalar(&mut self, vector: &Value) -> Value {
        let ty = vector.ty.by(0);
        let lane = self.below(vector.ty.lanes);
        match self.below(5) {
            0 if ty.float.is_none() => self.constant(ty, |this| this.pick(&[0, -1, 0x1234])),
            1 | 2 => {
                let address = self.address(lane * ty.bits / 8);
                let kind = self.word("load load load volatile").replace("volatile", "load volatile");
                self.emit(ty, format!("{kind} {ty}, {address}, align 1"))
            }
            _ => self.emit(ty, format!("extractelement {vector}, i64 {lane}")),
        }
    }
}
