//! Loads and stores: single ones that overlap at random, and the runs that the combiner looks for.
//!
//! In code that runs, every stated alignment, tag and scope is true. In code that does not, they are all lies.

use super::types::{I1, I8, I32, I64, Type};
use super::{FLOATS, NATIVE, ONE_BLOCK, SCOPED, VECTORS, Writer};

/// Type-based tags `!10` to `!12` are for the fields of `{ i64, i32, i32 }`. Scope lists `!20` and `!21` hold one each.
const METADATA: &str = r#"!0 = !{!"root"}
!1 = !{!"omnipotent char", !0, i64 0}
!2 = !{!"long", !1, i64 0}
!3 = !{!"int", !1, i64 0}
!4 = !{!"record", !2, i64 0, !3, i64 8, !3, i64 12}
!5 = distinct !{!5}
!6 = distinct !{!6, !5}
!7 = distinct !{!7, !5}
!10 = !{!4, !2, i64 0}
!11 = !{!4, !3, i64 8}
!12 = !{!4, !3, i64 12}
!13 = !{!1, !1, i64 0}
!14 = !{!3, !3, i64 0}
!20 = !{!6}
!21 = !{!7}
"#;

/// Bytes that the program may read and write.
#[derive(Clone)]
pub struct Place {
    pub base: String,
    pub size: u32,
    pub align: u32,
}

/// A place in a `Place`, with what an access there may claim.
struct Address {
    base: String,
    offset: u32,
    align: u32,
}

impl Writer {
    fn address(&mut self, size: u32, step: u32) -> Option<Address> {
        let places: Vec<Place> = self.body.places.iter().filter(|place| place.size >= size).cloned().collect();
        // Two or three places get most of the traffic.
        let favourites = if self.random.one_in(2) { places.len().min(2) } else { places.len() };
        let Place { mut base, size: room, mut align } = self.random.pick(places.get(..favourites.max(1))?);
        let mut last = room - size;
        if last >= 8 && self.random.one_in(6) {
            let (index, scale) = (self.value(I64, 0), self.random.pick(&[1, 2, 4, 8]));
            let index = self.emit(format_args!("and i64 {index}, {}", 8 / scale - 1 + 8 / scale % 2));
            base = self.emit(format_args!("getelementptr inbounds i{}, ptr {base}, i64 {index}", 8 * scale));
            (last, align) = (last - 8, align.min(scale));
        } else if let Some(other) =
            places.iter().find(|it| it.base != base && it.size >= room).filter(|_| self.random.one_in(12))
        {
            let condition = self.condition(I1, 0);
            base = self.emit(format_args!("select i1 {condition}, ptr {base}, ptr {}", other.base));
            align = align.min(other.align);
        }
        if !self.has(ONE_BLOCK) && self.random.one_in(12) {
            base = self.detour(base);
        }
        let step = if self.random.one_in(5) { 1 } else { step };
        let offset = match self.random.below(6) {
            0 => last,
            1 => self.random.below(last / step + 1) * step,
            _ => self.random.below(last.min(15) / step + 1) * step,
        };
        let align = if self.dead { 32 } else { align };
        Some(Address { base, offset, align })
    }

    /// The same address, by way of offsets of which some fit in no addressing mode.
    fn detour(&mut self, mut pointer: String) -> String {
        let index = self.value(I64, 0);
        let scale = self.random.pick(&[8, 32, 64]);
        pointer = self.emit(format_args!("getelementptr i{scale}, ptr {pointer}, i64 {index}"));
        let mut total = 0i64;
        for _ in 0..1 + self.random.below(6) {
            let bits = self.random.pick(&[8, 8, 8, 17, 33, 64]);
            let step = self.random.edge(bits) as i64;
            total = total.wrapping_add(step);
            pointer = self.emit(format_args!("getelementptr i8, ptr {pointer}, i64 {step}"));
        }
        let back = self.emit(format_args!("sub i64 0, {index}"));
        pointer = self.emit(format_args!("getelementptr i{scale}, ptr {pointer}, i64 {back}"));
        self.emit(format_args!("getelementptr i8, ptr {pointer}, i64 {}", total.wrapping_neg()))
    }

    /// The pointer and its alignment, `offset` bytes further on.
    fn at(&mut self, address: &Address, offset: u32) -> (String, u32) {
        let offset = address.offset + offset;
        let known = if self.dead { address.align } else { 1 << (offset | address.align).trailing_zeros() };
        (self.offset(&address.base, offset), if self.random.one_in(8) { 1 } else { known })
    }

    fn place(&mut self, address: &Address, offset: u32) -> String {
        let (pointer, align) = self.at(address, offset);
        let lie = if self.dead {
            self.random.pick(&[", !tbaa !10", ", !tbaa !14", ", !alias.scope !20", ", !noalias !20", ""])
        } else {
            ""
        };
        self.declarations.extend((!lie.is_empty()).then(|| METADATA.into()));
        // No address here faults, so the mark must change nothing but the code.
        let may_fault = self.has(NATIVE) && !self.has(ONE_BLOCK) && self.random.one_in(8);
        let mark = if may_fault { ", !chainsel.may_fault !{i32 1}" } else { "" };
        format!("ptr {pointer}, align {align}{lie}{mark}")
    }

    fn load(&mut self, ty: Type, address: &Address, offset: u32) -> String {
        let place = self.place(address, offset);
        self.emit(format_args!("load {ty}, {place}"))
    }

    fn store(&mut self, ty: Type, value: &str, address: &Address, offset: u32) {
        let place = self.place(address, offset);
        self.line(format_args!("store {ty} {value}, {place}"));
    }

    fn stored(&mut self, ty: Type) -> String {
        let value = self.operand(ty, self.depth.min(1));
        if ty.is_float() && value.starts_with('%') { self.exact_bits(&value, ty).0 } else { value }
    }

    pub(super) fn access(&mut self) {
        let any = Some(self.any_type()).filter(|ty| ty.fits_memory() && self.random.one_in(2));
        let word = Type::int(self.random.pick(&[8, 16, 32, 64]));
        let ty = any.unwrap_or(word);
        // A statement for which no place has room is left out.
        let _ = match self.random.below(if self.has(ONE_BLOCK) { 27 } else { 32 }) {
            0..=6 => self.single_load(ty),
            7..=13 => self.single_store(ty),
            14..=18 => self.store_run(),
            19 | 20 => self.load_run(),
            21..=23 => self.update(word),
            24 => self.save_and_restore(ty),
            25 | 26 => self.bulk(),
            27 | 28 => self.tagged(),
            29 => self.ordered(word),
            _ if self.has(VECTORS) => self.masked(),
            _ => self.single_load(ty),
        };
    }

    fn single_load(&mut self, ty: Type) -> Option<()> {
        let address = self.address(ty.bytes(), ty.bytes())?;
        let (mut value, mut ty) = (self.load(ty, &address, 0), ty);
        if ty.lanes != 0 && self.random.one_in(3) {
            let lane = self.random.below(ty.lanes);
            (value, ty) = (self.emit(format_args!("extractelement {ty} {value}, i32 {lane}")), ty.lane());
        } else if ty.lanes == 0 && !ty.is_float() && self.random.one_in(2) {
            let (op, count) = (self.random.word("lshr ashr"), self.random.below(ty.bytes()) * 8);
            let shifted = self.emit(format_args!("{op} {ty} {value}, {count}"));
            let to = self.scalar_integer();
            (value, ty) = (self.convert(&shifted, ty, to), to);
        }
        self.publish(&value, ty);
        Some(())
    }

    fn single_store(&mut self, ty: Type) -> Option<()> {
        let address = self.address(ty.bytes(), ty.bytes())?;
        let mut value = self.stored(ty);
        if ty.lanes != 0 && self.random.one_in(4) {
            let (old, lane, at) = (self.load(ty, &address, 0), self.stored(ty.lane()), self.value(I32, 0));
            let at = self.emit(format_args!("urem i32 {at}, {}", ty.lanes));
            let at = if self.random.one_in(2) { at } else { self.random.below(ty.lanes).to_string() };
            value = self.emit(format_args!("insertelement {ty} {old}, {} {lane}, i32 {at}", ty.lane()));
        } else if ty.lanes != 0 && self.random.one_in(4) {
            let elsewhere = self.address(ty.bytes(), ty.bytes()).filter(|_| self.random.one_in(6));
            let (old, truth) = (self.load(ty, elsewhere.as_ref().unwrap_or(&address), 0), ty.with_bits(1));
            self.interrupt();
            let mask = self.condition(truth, 1);
            let (then, otherwise) = if self.random.one_in(2) { (&old, &value) } else { (&value, &old) };
            value = self.emit(format_args!("select {truth} {mask}, {ty} {then}, {ty} {otherwise}"));
        }
        self.store(ty, &value, &address, 0);
        Some(())
    }

    /// The numbers below `count`: in order, reversed or shuffled, and now and then with one missing.
    fn order(&mut self, count: u32) -> Vec<u32> {
        let mut order: Vec<u32> = (0..count).collect();
        match self.random.below(4) {
            0 => order.reverse(),
            1 => order.sort_by_cached_key(|_| self.random.next()),
            _ => {}
        }
        if self.random.one_in(8) {
            order.remove(self.random.below(count) as usize);
        }
        order
    }

    /// Another statement in the middle of a run, which may or may not touch it.
    fn interrupt(&mut self) {
        if self.nesting < 4 && self.random.one_in(8) {
            self.statements(1);
        }
    }

    fn store_run(&mut self) -> Option<()> {
        let (size, count) = self.random.pick(&[
            (1, 2),
            (1, 3),
            (1, 4),
            (1, 8),
            (1, 16),
            (2, 2),
            (2, 4),
            (4, 2),
            (4, 4),
            (8, 2),
            (8, 4),
        ]);
        let (kind, reversed) = (self.random.below(5), self.random.one_in(3));
        let float = self.has(FLOATS) && size >= 4 && kind != 1 && self.random.one_in(3);
        let piece = if float { Type::float(8 * size) } else { Type::int(8 * size) };
        let (to, from) = (self.address(size * count, size)?, self.address(size * count, size)?);
        let source = |index: u32| if reversed { count - 1 - index } else { index };
        let scattered = kind == 2 && self.has(VECTORS) && !self.random.one_in(3);
        let whole = match kind {
            1 => Type::int(self.random.pick(&[(8 * size * count).min(64), 64, 8 * size * count.min(8 / size) - 2])),
            _ if scattered => piece.by(self.random.pick(&[16, 16, 32]) / size),
            _ => piece.by(count),
        };
        let value = if kind == 1 || kind == 2 && self.has(VECTORS) { self.stored(whole) } else { String::new() };
        let others: Vec<String> = (0..self.random.below(3)).filter(|_| scattered).map(|_| self.stored(whole)).collect();
        let early: Vec<String> =
            (0..count).filter(|_| kind == 3).map(|at| self.load(piece, &from, source(at) * size)).collect();
        for index in self.order(count) {
            let stored = match kind {
                1 => {
                    let (op, shift) = (self.random.word("lshr lshr ashr"), 8 * size * source(index) % whole.bits);
                    let shifted = self.emit(format_args!("{op} {whole} {value}, {shift}"));
                    self.convert(&shifted, whole, piece)
                }
                2 if scattered => {
                    let vector = others.get(self.random.below(3) as usize).unwrap_or(&value);
                    let lane = self.random.below(whole.lanes);
                    self.emit(format_args!("extractelement {whole} {vector}, i32 {lane}"))
                }
                2 if self.has(VECTORS) => {
                    self.emit(format_args!("extractelement {whole} {value}, i32 {}", source(index)))
                }
                3 => early[index as usize].clone(),
                4 => self.load(piece, &from, source(index) * size),
                _ if reversed => "zeroinitializer".into(),
                _ => self.constant(piece),
            };
            self.store(piece, &stored, &to, index * size);
            self.interrupt();
        }
        Some(())
    }

    fn load_run(&mut self) -> Option<()> {
        let (size, count) = self.random.pick(&[(1, 2), (1, 3), (1, 4), (1, 8), (2, 2), (2, 4), (4, 2)]);
        let (piece, reversed) = (Type::int(8 * size), self.random.one_in(2));
        let whole = Type::int(self.random.pick(&[(8 * size * count).next_power_of_two(), 64]));
        let from = self.address(size * count, size)?;
        let mut sum = "0".to_owned();
        for index in self.order(count) {
            let loaded = self.load(piece, &from, index * size);
            if self.random.one_in(12) {
                self.publish(&loaded, piece);
            }
            let extend = if self.random.one_in(12) { "sext" } else { "zext" };
            let extended = self.emit(format_args!("{extend} {piece} {loaded} to {whole}"));
            let shift = 8 * size * if reversed { count - 1 - index } else { index };
            let shifted = self.emit(format_args!("shl {whole} {extended}, {shift}"));
            sum = self.emit(format_args!("or {whole} {sum}, {shifted}"));
            self.interrupt();
        }
        self.publish(&sum, whole);
        Some(())
    }

    fn update(&mut self, ty: Type) -> Option<()> {
        let address = self.address(ty.bytes(), ty.bytes())?;
        let old = self.load(ty, &address, 0);
        if self.random.one_in(5) {
            self.publish(&old, ty);
        }
        self.interrupt();
        let field = (u64::MAX >> (64 - self.random.pick(&[8, 8, 16, 32, 5]))) << (8 * self.random.below(ty.bytes()));
        let [inside, outside] = [field, !field].map(|mask| mask & u64::MAX >> (64 - ty.bits));
        let (op, operand) = (self.random.word("add sub and or xor"), self.operand(ty, 0));
        let new = match self.random.below(4) {
            0 => {
                let kept = self.emit(format_args!("and {ty} {old}, {outside}"));
                let put = self.emit(format_args!("and {ty} {operand}, {inside}"));
                self.emit(format_args!("or {ty} {kept}, {put}"))
            }
            1 => self.emit(format_args!("{op} {ty} {old}, {}", if op == "and" { outside } else { inside })),
            _ => self.emit(format_args!("{op} {ty} {old}, {operand}")),
        };
        self.store(ty, &new, &address, 0);
        if self.random.one_in(4) {
            self.publish(&new, ty);
        }
        Some(())
    }

    fn save_and_restore(&mut self, ty: Type) -> Option<()> {
        let address = self.address(ty.bytes(), ty.bytes())?;
        let saved = self.load(ty, &address, 0);
        if self.random.one_in(2) {
            let value = self.stored(ty);
            self.store(ty, &value, &address, 0);
        }
        let count = self.random.below(3);
        self.statements(count);
        self.store(ty, &saved, &address, 0);
        Some(())
    }

    fn bulk(&mut self) -> Option<()> {
        let size = self.random.pick(&[0, 1, 2, 3, 4, 7, 8, 8, 12, 15, 16, 16, 17, 24, 31, 32]);
        let (to, from) = (self.address(size, 4)?, self.address(size, 4)?);
        let is_own = |address: &Address| address.base.starts_with(['@']) || address.base.starts_with("%slot");
        let apart = to.base != from.base && is_own(&to) && is_own(&from);
        let [to, from] =
            [to, from].map(|address| self.at(&address, 0)).map(|(pointer, align)| format!("align {align} {pointer}"));
        let mut length = size.to_string();
        if self.has(NATIVE) && self.random.one_in(6) {
            let any = self.value(I64, 0);
            length = self.emit(format_args!("urem i64 {any}, {}", size + 1));
        }
        if self.random.one_in(2) {
            let byte = self.operand(I8, 0);
            self.intrinsic("void", "memset.p0.i64", &[(&"ptr", &to), (&I8, &byte), (&I64, &length), (&I1, "false")]);
        } else {
            self.copy(if apart { "memcpy" } else { "memmove" }, &to, &from, &length);
        }
        Some(())
    }

    pub(super) fn copy(&mut self, kind: &str, to: &str, from: &str, length: &str) {
        self.intrinsic(
            "void",
            &format!("{kind}.p0.p0.i64"),
            &[(&"ptr", to), (&"ptr", from), (&I64, length), (&I1, "false")],
        );
    }

    /// Accesses that only their tags or scopes tell apart. `%t` and `%u` may be the same record.
    fn tagged(&mut self) -> Option<()> {
        self.body.result.is_none().then_some(())?;
        self.declarations.insert(METADATA.into());
        for _ in 0..2 + self.random.below(4) {
            let record = self.random.word("%t %u");
            let (base, ty, offset, facts) = self.random.pick(&[
                (record, I64, 0, "!tbaa !10"),
                (record, I32, 8, "!tbaa !11"),
                (record, I32, 12, "!tbaa !12"),
                (record, I32, 12, "!tbaa !14"),
                (record, I8, 9, "!tbaa !13"),
                (record, I64, 8, "!tbaa !13"),
                ("%m", I32, SCOPED, "!alias.scope !20, !noalias !21"),
                ("%s", I32, 0, "!alias.scope !21, !noalias !20"),
                ("%m", I32, SCOPED + 32, "!tbaa !13"),
            ]);
            let pointer = self.offset(base, offset);
            let place = format!("ptr {pointer}, align {}, {facts}", ty.bytes());
            if self.random.one_in(2) {
                let value = self.operand(ty, 0);
                self.line(format_args!("store {ty} {value}, {place}"));
            } else {
                let value = self.emit(format_args!("load {ty}, {place}"));
                self.publish(&value, ty);
            }
        }
        Some(())
    }

    /// A volatile or atomic access.
    fn ordered(&mut self, ty: Type) -> Option<()> {
        let address = self.address(ty.bytes(), ty.bytes())?;
        (address.align >= ty.bytes() && address.offset % ty.bytes() == 0).then_some(())?;
        let (pointer, align) = (self.offset(&address.base, address.offset), ty.bytes());
        let (value, other) = (self.operand(ty, 0), self.operand(ty, 0));
        let old = match self.random.below(if self.has(NATIVE) { 7 } else { 2 }) {
            0 => self.emit(format_args!("load volatile {ty}, ptr {pointer}, align {align}")),
            2 => self.emit(format_args!("load atomic {ty}, ptr {pointer} acquire, align {align}")),
            kind @ (1 | 3) => {
                let (how, order) = if kind == 1 { ("volatile", "") } else { ("atomic", " seq_cst") };
                self.line(format_args!("store {how} {ty} {value}, ptr {pointer}{order}, align {align}"));
                return Some(());
            }
            4 => {
                let expected = if self.random.one_in(2) { self.load(ty, &address, 0) } else { other };
                let pair =
                    self.emit(format_args!("cmpxchg ptr {pointer}, {ty} {expected}, {ty} {value} seq_cst monotonic"));
                let swapped = self.emit(format_args!("extractvalue {{ {ty}, i1 }} {pair}, 1"));
                self.publish(&swapped, I1);
                self.emit(format_args!("extractvalue {{ {ty}, i1 }} {pair}, 0"))
            }
            _ => {
                let op = self.random.word("xchg add sub and nand or xor max min umax umin uinc_wrap udec_wrap");
                self.emit(format_args!("atomicrmw {op} ptr {pointer}, {ty} {value} seq_cst"))
            }
        };
        if !self.random.one_in(3) {
            self.publish(&old, ty);
        }
        Some(())
    }

    /// A masked access, often one whose lanes that are off stick out of `%p` and into a faulting page.
    fn masked(&mut self) -> Option<()> {
        let ty = Some(self.any_type())
            .filter(|ty| ty.lanes > 1 && ty.fits_memory() && ty.bits.is_power_of_two())
            .unwrap_or(I32.by(4));
        let (truth, size) = (ty.with_bits(1), ty.bits / 8);
        let mut mask = if self.random.one_in(2) {
            truth.draw(&mut self.random, |it| it.below(2).into())
        } else {
            self.condition(truth, 1)
        };
        let (pointer, align) = if self.body.result.is_none() && ty.bytes() <= 64 && self.random.one_in(2) {
            let outside = 1 + self.random.below(ty.lanes - 1);
            let (offset, inside) = self.random.pick(&[
                (64 - i64::from((ty.lanes - outside) * size), 0..ty.lanes - outside),
                (-i64::from(outside * size), outside..ty.lanes),
            ]);
            let mut lanes = 0..;
            let inside = truth.each(|| lanes.next().is_some_and(|lane| inside.contains(&lane)));
            mask = if self.random.one_in(3) { inside } else { self.emit(format_args!("and {truth} {mask}, {inside}")) };
            (self.emit(format_args!("getelementptr i8, ptr %p, i64 {offset}")), 1)
        } else {
            let address = self.address(ty.bytes(), size)?;
            self.at(&address, 0)
        };
        let (align, suffix) = (align.to_string(), ty.suffix());
        for _ in 0..1 + self.random.below(2) {
            let value = self.stored(ty);
            let place: [(&dyn std::fmt::Display, &str); 3] = [(&"ptr", &pointer), (&I32, &align), (&truth, &mask)];
            if self.random.one_in(2) {
                self.intrinsic(
                    "void",
                    &format!("masked.store.{suffix}.p0"),
                    &[&[(&ty as _, &*value)], &place[..]].concat(),
                );
            } else {
                let loaded =
                    self.intrinsic(ty, &format!("masked.load.{suffix}.p0"), &[&place[..], &[(&ty, &value)]].concat());
                self.publish(&loaded, ty);
            }
        }
        Some(())
    }
}
