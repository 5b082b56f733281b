//! The usual instructions in their usual spelling, which are nearly all the lines that a compiler prints.
//!
//! Each is scanned in one go, and made only once all of it is seen to be well-typed. Any other line is left to the
//! general reader, which starts it afresh and has all the messages. A constant or a block that a scan has made by then
//! is one that the general reader would make first, so both give the same function.

mod call;

use super::body::Body;
use super::instruction::{INTEGER_PREDICATES, PROMISES};
use super::lexer::Name;
use super::memory::Path;
use super::metadata::Made;
use super::scan::{Keywords, Scan};
use super::types::Ty;
use super::{Global, globals};
use crate::Result;
use crate::ir::{Access, Args, Block, Edge, Function, Inst, MdId, Op, Promises, RangeId, Tail, Type, Value};

enum Outcome {
    Read,
    EndsBlock,
    Unusual,
}

/// What stands before `=`, in one register.
#[derive(Clone, Copy, PartialEq, Eq)]
enum ResultName {
    None,
    Number(u32),
    Text { length: u32 },
}

impl ResultName {
    fn within(self, statement: Scan<'_>) -> Option<Name<'_>> {
        match self {
            ResultName::None => None,
            ResultName::Number(number) => Some(Name::Number(number)),
            ResultName::Text { length } => Some(Name::Text(&statement.0[1..][..length as usize])),
        }
    }
}

/// A value with its type, which is `void` if it takes no name.
type Typed = (Value, Type);

#[derive(Clone, Copy)]
enum Form {
    Load,
    Store,
    ElementAddress,
    Integer(&'static Op),
    Float(&'static Op),
    Cast(&'static Op),
    Compare,
    Select,
    Branch,
    Phi,
    Call,
    TailCall,
}

#[rustfmt::skip]
static FORMS: Keywords<Form, 128> = {
    use Form::*;
    Keywords::new(&[
        ("load", Load), ("store", Store), ("geteleme", ElementAddress), ("icmp", Compare), ("select", Select),
        ("br", Branch), ("phi", Phi), ("call", Call), ("tail", TailCall),
        ("add", Integer(&Op::Add)), ("sub", Integer(&Op::Sub)), ("mul", Integer(&Op::Mul)),
        ("and", Integer(&Op::And)), ("or", Integer(&Op::Or)), ("xor", Integer(&Op::Xor)),
        ("shl", Integer(&Op::Shl)), ("lshr", Integer(&Op::LShr)), ("ashr", Integer(&Op::AShr)),
        ("fadd", Float(&Op::FAdd)), ("fmul", Float(&Op::FMul)), ("fdiv", Float(&Op::FDiv)),
        ("zext", Cast(&Op::ZExt)), ("sext", Cast(&Op::SExt)), ("trunc", Cast(&Op::Trunc)), ("ptrtoint", Cast(&Op::PtrToInt)),
    ])
};

#[inline(always)]
fn head(line: &mut Scan) -> Option<(ResultName, Form)> {
    let mut name = ResultName::None;
    if line.eat("%") {
        name = match line.name()? {
            Name::Number(number) => ResultName::Number(number),
            Name::Text(text) => ResultName::Text { length: text.len() as u32 },
        };
        line.expect(" = ")?;
    }
    let form = line.keyword(&FORMS)?;
    // The table has only the start of `getelementptr`.
    (line.eat(" ") != matches!(form, Form::ElementAddress)).then_some((name, form))
}

#[inline(always)]
fn promises(line: &mut Scan) -> Promises {
    let mut promises = Promises::empty();
    while let Some(promise) = line.spaced_keyword(&PROMISES) {
        promises |= promise;
    }
    promises
}

#[inline(always)]
fn spaced_type(line: &mut Scan) -> Option<Type> {
    let ty = line.ty()?;
    line.expect(" ").map(|()| ty)
}

impl<'a> Body<'_, 'a> {
    /// Reads statements for as long as they are usual, and tells whether one has ended the block.
    pub fn usual_statements(&mut self) -> Result<bool> {
        loop {
            let at = self.reader.lex.at;
            self.ir.origin.line = self.reader.lex.line;
            match self.usual_statement().map_err(|error| self.reader.lex.place(at, error))? {
                Outcome::Read => {}
                Outcome::EndsBlock => return Ok(true),
                Outcome::Unusual => return Ok(false),
            }
        }
    }

    #[inline(always)]
    fn usual_statement(&mut self) -> Result<Outcome> {
        let start = self.reader.lex.scan();
        let first = Value(self.ir.function.insts.len() as u32);
        let mut line = start;
        let Some((name, form)) = head(&mut line) else { return Ok(Outcome::Unusual) };
        let result = match form {
            Form::Load => self.usual_load(&mut line),
            Form::Store | Form::Branch if name != ResultName::None => None,
            Form::Store => self.usual_store(&mut line),
            Form::Branch => self.usual_branch(&mut line),
            Form::ElementAddress => self.usual_element_address(&mut line),
            Form::Integer(op) | Form::Float(op) => self.usual_binary(&mut line, *op, matches!(form, Form::Float(_))),
            Form::Cast(op) => self.usual_cast(&mut line, *op),
            Form::Compare => self.usual_compare(&mut line),
            Form::Select => self.usual_select(&mut line),
            Form::Phi => return self.usual_phi(line, name.within(start), first),
            Form::Call => return self.usual_call(line, name.within(start), Tail::No, first),
            Form::TailCall if line.eat("call ") => return self.usual_call(line, name.within(start), Tail::May, first),
            Form::TailCall => None,
        };
        let Some((value, ty)) = result else { return Ok(Outcome::Unusual) };
        match name {
            ResultName::Number(number) if self.define_fresh(number, ty, value) => {}
            _ if ty == Type::VOID => {}
            _ => self.name_result(name.within(start), Ty::Plain(ty), &[value])?,
        }
        self.usual_end(line, first)?;
        Ok(if matches!(form, Form::Branch) { Outcome::EndsBlock } else { Outcome::Read })
    }

    /// Reads the attachments of the statement that has made the values from `first` on, and goes to the next.
    #[inline(always)]
    fn usual_end(&mut self, line: Scan<'a>, first: Value) -> Result<()> {
        if self.reader.lex.follow_line(line) { Ok(()) } else { self.usual_attachments(line, first) }
    }

    #[inline(never)]
    fn usual_attachments(&mut self, mut line: Scan<'a>, first: Value) -> Result<()> {
        let block = self.ir.block;
        let insts = &self.ir.function.blocks[block].insts;
        let made = Made { block, first: insts.iter().rposition(|&value| value < first).map_or(0, |last| last + 1) };
        if let Some(location) = self.usual_node(&mut line, ", !dbg !") {
            self.locate(made, location);
            if let Some(tag) = self.usual_node(&mut line, ", !tbaa !") {
                self.change_accesses(made, |access| access.tbaa = tag);
            }
        }
        self.reader.lex.follow(line);
        self.split_access = false;
        if self.reader.lex.peek() == b',' { self.attachments(made) } else { Ok(()) }
    }

    #[inline(always)]
    fn usual_node(&self, line: &mut Scan, kind: &str) -> Option<MdId> {
        let mut ahead = *line;
        ahead.expect(kind)?;
        let node = ahead.number().map(MdId).filter(|&node| !self.reader.module.metadata.text(node).is_empty())?;
        *line = ahead;
        Some(node)
    }

    /// A value that has been defined with this type, or a simple constant.
    #[inline(always)]
    fn usual_operand(&mut self, line: &mut Scan<'a>, ty: Type) -> Option<Value> {
        let mut ahead = *line;
        if ahead.eat("%")
            && let Some(number) = ahead.number()
        {
            *line = ahead;
            return self.used(Name::Number(number), ty);
        }
        let (value, length) = self.unnumbered_operand(*line, ty)?;
        line.0 = &line.0[length as usize..];
        Some(value)
    }

    #[inline(always)]
    fn used(&mut self, name: Name<'a>, ty: Type) -> Option<Value> {
        let value = self.value_named(name, Ty::Plain(ty))?;
        self.buffers.screen.note_use(value, self.ir.block);
        Some(value)
    }

    /// Gives its length too.
    #[inline(never)]
    fn unnumbered_operand(&mut self, start: Scan<'a>, ty: Type) -> Option<(Value, u32)> {
        let mut line = start;
        let value = if let Some(bits) = line.integer(ty) {
            self.ir.function.leaf(Op::Const(bits), ty)
        } else if line.eat("%") {
            self.used(line.name()?, ty)?
        } else if line.eat("@") {
            let Global::Symbol(symbol) = self.usual_global(&mut line)? else { return None };
            let data = &self.reader.module.symbols[symbol];
            (data.tls.is_none() && ty == Type::pointer(data.address_space)).then(|| self.address_of(symbol))?
        } else {
            let op = match (line.name()?, ty) {
                (Name::Text(b"null"), Type::PTR) | (Name::Text(b"false"), Type::I1) => Op::Const(0),
                (Name::Text(b"true"), Type::I1) => Op::Const(1),
                _ => return None,
            };
            self.ir.function.leaf(op, ty)
        };
        Some((value, (start.0.len() - line.0.len()) as u32))
    }

    fn usual_global(&self, line: &mut Scan<'a>) -> Option<Global> {
        self.reader.names.globals.get(&globals::plain_name(line.name()?)).copied()
    }

    /// Two operands after one type.
    #[inline(always)]
    fn usual_pair(&mut self, line: &mut Scan<'a>, ty: Type) -> Option<[Value; 2]> {
        let first = self.usual_operand(line, ty)?;
        line.expect(", ")?;
        Some([first, self.usual_operand(line, ty)?])
    }

    #[inline(always)]
    fn emit<const COUNT: usize>(&mut self, op: Op, ty: Type, operands: [Value; COUNT], promises: Promises) -> Typed {
        let padded = std::array::from_fn(|index| operands.get(index).copied().unwrap_or(Value(0)));
        let args = Args::from_buf_and_len(padded, COUNT);
        let inst = Inst { op, ty, args, promises, range: RangeId::NONE, origin: self.ir.origin };
        let value = self.ir.function.insts.push(inst);
        self.ir.keep(value);
        (value, ty)
    }

    #[inline(always)]
    fn usual_access(&mut self, line: &mut Scan<'a>) -> Option<(Value, Access)> {
        line.expect(", ptr ")?;
        let address = self.usual_operand(line, Type::PTR)?;
        line.expect(", align ")?;
        let align_log2 = line.alignment()?;
        let tbaa = self.usual_node(line, ", !tbaa !").unwrap_or(MdId::NONE);
        Some((address, Access { align_log2, tbaa, ..Access::aligned(1) }))
    }

    #[inline(always)]
    fn usual_load(&mut self, line: &mut Scan<'a>) -> Option<Typed> {
        let ty = line.ty()?;
        let (address, access) = self.usual_access(line)?;
        Some(self.emit(Op::Load(access), ty, [address], Promises::empty()))
    }

    #[inline(always)]
    fn usual_store(&mut self, line: &mut Scan<'a>) -> Option<Typed> {
        let ty = spaced_type(line)?;
        let value = self.usual_operand(line, ty)?;
        let (address, access) = self.usual_access(line)?;
        Some(self.emit(Op::Store(access), Type::VOID, [address, value], Promises::empty()))
    }

    /// At most one index is variable.
    #[inline(always)]
    fn usual_element_address(&mut self, line: &mut Scan<'a>) -> Option<Typed> {
        let promises = if line.eat("ntptr inbounds nuw ") {
            Promises::IN_BOUNDS | Promises::NO_UNSIGNED_WRAP
        } else {
            line.expect("ntptr ")?;
            promises(line)
        };
        let mut path = Path::new(if line.eat("i8") {
            Ty::Plain(Type::I8)
        } else if line.eat("%") {
            self.reader.caches.types.find(line.name()?)?
        } else {
            Ty::Plain(line.ty()?)
        });
        line.expect(", ptr ")?;
        let mut address = self.usual_operand(line, Type::PTR)?;
        let mut variable = None;
        while !line.is_past_operands() {
            let ty = if line.eat(", i64 ") { Type::I64 } else { line.expect(", i32 ").map(|()| Type::I32)? };
            if let Some(bits) = line.integer(ty) {
                path.step(&mut self.reader.caches.types, Some(ty.signed(bits))).ok()?;
            } else if variable.is_none() && ty == Type::I64 {
                let index = self.usual_operand(line, ty).filter(|&index| !self.op(index).is_leaf())?;
                variable = Some((index, path.step(&mut self.reader.caches.types, None).ok()?));
            } else {
                return None;
            }
        }
        if let Some((index, stride @ 1..)) = variable {
            address = self.add_scaled(address, index, stride, promises);
        }
        if path.offset != 0 {
            let offset = self.ir.function.leaf(Op::Const(path.offset as u64), Type::I64);
            return Some(self.emit(Op::PtrAdd, Type::PTR, [address, offset], promises - Promises::NO_SIGNED_WRAP));
        }
        Some((address, Type::PTR))
    }

    #[inline(always)]
    fn usual_binary(&mut self, line: &mut Scan<'a>, op: Op, is_float: bool) -> Option<Typed> {
        let promises = promises(line);
        let ty = spaced_type(line).filter(|ty| if is_float { ty.is_float() } else { ty.is_int() })?;
        let operands = self.usual_pair(line, ty)?;
        Some(self.emit(op, ty, operands, promises))
    }

    #[inline(always)]
    fn usual_cast(&mut self, line: &mut Scan<'a>, op: Op) -> Option<Typed> {
        let promises = promises(line);
        let from = spaced_type(line)?;
        let operand = self.usual_operand(line, from)?;
        line.expect(" to ")?;
        let to = line.ty().filter(|to| to.is_int())?;
        let fits = match op {
            Op::PtrToInt => from == Type::PTR && to == Type::I64 && promises.is_empty(),
            Op::Trunc => from.is_int() && from.lane_bits() > to.lane_bits(),
            _ => from.is_int() && from.lane_bits() < to.lane_bits(),
        };
        if fits && line.is_past_operands() { Some(self.emit(op, to, [operand], promises)) } else { None }
    }

    #[inline(always)]
    fn usual_compare(&mut self, line: &mut Scan<'a>) -> Option<Typed> {
        line.eat("samesign ");
        let op = line.spaced_keyword(&INTEGER_PREDICATES)?;
        let ty = spaced_type(line).filter(|ty| !ty.is_float())?;
        let operands = self.usual_pair(line, ty)?;
        Some(self.emit(op, Type::I1, operands, Promises::empty()))
    }

    #[inline(always)]
    fn usual_select(&mut self, line: &mut Scan<'a>) -> Option<Typed> {
        line.expect("i1 ")?;
        let condition = self.usual_operand(line, Type::I1)?;
        line.expect(", ")?;
        let ty = spaced_type(line)?;
        let then = self.usual_operand(line, ty)?;
        line.expect(", ")?;
        spaced_type(line).filter(|&other| other == ty)?;
        let otherwise = self.usual_operand(line, ty)?;
        Some(self.emit(Op::Select, ty, [condition, then, otherwise], Promises::empty()))
    }

    /// A block's name, after a phrase that ends in its sigil.
    #[inline(always)]
    fn usual_block(&mut self, line: &mut Scan<'a>, phrase: &str) -> Option<Block> {
        line.expect(phrase)?;
        let at = self.reader.lex.position_of(*line) - 1;
        self.local_named(line.name()?, Ty::Label, at).ok().map(|local| Block(local.index))
    }

    #[inline(always)]
    fn usual_edge(&mut self, line: &mut Scan<'a>, phrase: &str) -> Option<Edge> {
        let to = self.usual_block(line, phrase).filter(|&to| to != Function::ENTRY)?;
        Some(Edge { to, args: Args::new(), weight: 0 })
    }

    #[inline(always)]
    fn usual_branch(&mut self, line: &mut Scan<'a>) -> Option<Typed> {
        let block = self.ir.block;
        if !line.eat("i1 ") {
            let edge = self.usual_edge(line, "label %")?;
            self.ir.function.blocks[block].edges.push(edge);
            return Some(self.emit(Op::Jump, Type::VOID, [], Promises::empty()));
        }
        if !self.buffers.expected.is_empty() {
            return None;
        }
        let condition = self.usual_operand(line, Type::I1)?;
        let then = self.usual_edge(line, ", label %")?;
        let otherwise = self.usual_edge(line, ", label %")?;
        self.ir.function.blocks[block].edges = [then, otherwise].into();
        Some(self.emit(Op::Branch, Type::VOID, [condition], Promises::empty()))
    }

    /// Its inputs are usual or not one by one.
    #[inline(never)]
    fn usual_phi(&mut self, mut line: Scan<'a>, name: Option<Name<'a>>, first: Value) -> Result<Outcome> {
        let (Some(ty), [b'[', ..], true) = (spaced_type(&mut line), line.0, self.takes_phis()) else {
            return Ok(Outcome::Unusual);
        };
        let first_param = self.ir.function.blocks[self.ir.block].params.len() as u32;
        let param = self.ir.function.add_param(self.ir.block, ty);
        loop {
            let at = self.reader.lex.position_of(line);
            let Some((value, from)) = self.usual_input(&mut line, ty) else {
                self.reader.lex.at = at;
                self.phi_inputs(Ty::Plain(ty), first_param)?;
                line = self.reader.lex.scan();
                break;
            };
            self.add_input(first_param, value, from, at);
            if line.is_past_operands() {
                break;
            }
            line.0 = &line.0[", ".len()..];
        }
        self.name_result(name, Ty::Plain(ty), &[param])?;
        self.usual_end(line, first).map(|()| Outcome::Read)
    }

    /// `[ value, %from ]`, before another or the end.
    #[inline(always)]
    fn usual_input(&mut self, line: &mut Scan<'a>, ty: Type) -> Option<(Value, Block)> {
        line.expect("[ ")?;
        let at = self.reader.lex.position_of(*line);
        let value = if line.eat("%") {
            Value(self.local_named(line.name()?, Ty::Plain(ty), at).ok()?.index)
        } else {
            self.usual_operand(line, ty)?
        };
        let from = self.usual_block(line, ", %")?;
        line.expect(" ]")?;
        (line.0.starts_with(b", [") || line.is_past_operands()).then_some((value, from))
    }
}
