//! Blocks and instructions. A value `%v7` that takes several instructions goes through `%v7.0`, `%v7.1` and so on.

use std::fmt::Display;

use super::constant::{Escaped, Name, spell};
use super::{Printer, attributes, list, put, records};
use crate::ir::debug::Record;
use crate::ir::{
    Access, AccessFlags, Arena, Attributes, Block, Clause, Exposure, Function, Op, Ordering, PadId, Promises, RmwOp,
    ScopesId, Slot, Type, Value,
};

pub(super) struct Body<'p, 'm> {
    pub printer: &'p mut Printer<'m>,
    pub function: &'p Function,
    /// The instruction that is being printed, and the number of its helpers so far.
    pub current: Value,
    helpers: u32,
}

fn ordering(order: Ordering) -> &'static str {
    match order {
        Ordering::NotAtomic => "",
        Ordering::Unordered => "unordered",
        Ordering::Relaxed => "monotonic",
        Ordering::Acquire => "acquire",
        Ordering::Release => "release",
        Ordering::AcqRel => "acq_rel",
        Ordering::SeqCst => "seq_cst",
    }
}

fn scope(single_thread: bool) -> &'static str {
    if single_thread { " syncscope(\"singlethread\")" } else { "" }
}

/// Most operations have the same name as in LLVM, but for its case.
fn keyword(op: impl std::fmt::Debug) -> String {
    format!("{op:?}").to_ascii_lowercase()
}

impl<'p, 'm> Body<'p, 'm> {
    pub fn new(printer: &'p mut Printer<'m>, function: &'p Function) -> Self {
        Body { printer, function, current: Value(0), helpers: 0 }
    }

    pub fn blocks(&mut self) {
        let function = self.function;
        let records = records::of(function);
        let mut incoming: Arena<Block, Vec<(Block, usize)>> = Arena::filled(function.blocks.len(), Vec::new());
        for (block, data) in function.blocks.iter() {
            data.edges.iter().enumerate().for_each(|(index, edge)| incoming[edge.to].push((block, index)));
        }
        for (block, data) in function.blocks.iter() {
            self.span(block, None, |body| put!(body.printer.text, "b{}:\n", block.0));
            if block == Function::ENTRY {
                self.slots(&records);
            }
            let phis = if block == Function::ENTRY { &[] } else { &data.params[..] };
            for (index, &param) in phis.iter().enumerate() {
                let inputs = list(incoming[block].iter().map(|&(from, edge)| {
                    let value = function.blocks[from].edges[edge]
                        .args
                        .get(index)
                        .map_or("<missing>".into(), |&arg| self.name(arg));
                    format!("[ {value}, %{} ]", self.detour(from, edge).unwrap_or(format!("b{}", from.0)))
                }));
                self.span(block, Some(param), |body| {
                    put!(body.printer.text, "  %v{} = phi {} {inputs}\n", param.0, function[param].ty)
                });
            }
            for &value in &data.insts {
                self.records_before(&records, value);
                self.current = value;
                self.helpers = 0;
                self.span(block, Some(value), |body| body.instruction(block, value));
            }
            for (index, edge) in data.edges.iter().enumerate() {
                self.detour(block, index)
                    .into_iter()
                    .for_each(|label| put!(self.printer.text, "{label}:\n  br label %b{}\n", edge.to.0));
            }
        }
    }

    fn span(&mut self, block: Block, value: Option<Value>, print: impl FnOnce(&mut Self)) {
        let start = self.printer.text.len();
        print(self);
        self.printer.spans.push((start..self.printer.text.len(), block, value));
    }

    /// Under a stack protector, a slot that is no large array needs a type that does not read back as one.
    fn type_by_exposure(&self, slot: &Slot) -> Option<String> {
        const MAX_BYTES: u64 = 1 << 16;
        let is_judged = self.function.attributes.intersects(Attributes::STACK_PROTECTOR | Attributes::PROTECTABLE);
        if !is_judged || slot.exposure == Exposure::LargeArray || slot.size > MAX_BYTES {
            return None;
        }
        let array = (slot.exposure == Exposure::SmallArray).then_some("[0 x i8]");
        let words = std::iter::repeat_n("i64", slot.size as usize / 8);
        let bytes = std::iter::repeat_n("i8", slot.size as usize % 8);
        Some(format!("<{{ {} }}>", list(array.into_iter().chain(words).chain(bytes))))
    }

    fn slots(&mut self, records: &[Record]) {
        let mut used = Arena::filled(self.function.slots.len(), false);
        records::slots(self.function, records).into_iter().for_each(|slot| used[slot] = true);
        for (value, uses) in self.function.use_counts().iter() {
            match self.function[value].op {
                Op::Slot(slot) if *uses > 0 => used[slot] = true,
                Op::LifetimeStart(slot) | Op::LifetimeEnd(slot) => used[slot] = true,
                _ => {}
            }
        }
        for (id, slot) in self.function.slots.iter().filter(|(id, _)| used[*id]) {
            let mut fields = Vec::new();
            let mut done = 0;
            for offset in slot.references.iter().map(|&offset| u64::from(offset)) {
                fields.push(format!("[{} x i8], ptr addrspace(1)", offset.saturating_sub(done)));
                done = offset + 8;
            }
            let rest = format!("[{} x i8]", slot.size.saturating_sub(done));
            let ty = match fields.is_empty() {
                true => self.type_by_exposure(slot).unwrap_or(rest),
                false => format!("<{{ {}, {rest} }}>", list(fields)),
            };
            let name = slot.name.as_ref().map_or(String::new(), |name| format!(" ; {}", Escaped(name.as_bytes())));
            put!(self.printer.text, "  %s{} = alloca {ty}, align {}{name}\n", id.0, 1u64 << slot.align_log2);
        }
    }

    /// A phi cannot tell two edges from one block apart, so such an edge passes through a block of its own.
    fn detour(&self, from: Block, index: usize) -> Option<String> {
        let edges = &self.function.blocks[from].edges;
        let ambiguous = match self.function[self.function.terminator(from)].op {
            Op::Switch(_) | Op::JumpTable(_) => true,
            Op::Branch => edges[0].to == edges[1].to,
            _ => false,
        };
        (ambiguous && !edges[index].args.is_empty()).then(|| format!("b{}.{index}", from.0))
    }

    pub fn label(&self, from: Block, edge: usize) -> String {
        let direct = || format!("b{}", self.function.blocks[from].edges[edge].to.0);
        format!("label %{}", self.detour(from, edge).unwrap_or_else(direct))
    }

    pub fn labels(&self, from: Block, first: usize) -> String {
        list((first..self.function.blocks[from].edges.len()).map(|edge| self.label(from, edge)))
    }

    pub fn name(&self, value: Value) -> String {
        let inst = &self.function[value];
        match inst.op {
            Op::Const(bits) => spell(inst.ty, &bits.to_le_bytes()),
            Op::Bytes(bytes) => spell(inst.ty, &self.function.bytes[bytes]),
            Op::Undef => "undef".to_owned(),
            Op::Symbol(symbol) => self.printer.symbol(symbol),
            Op::Runtime(name) => format!("@{}", Name(self.function.names[name].as_bytes())),
            Op::Slot(slot) => format!("%s{}", slot.0),
            Op::Result(_) if self.is_whole_result(value) => format!("%v{}", inst.args[0].0),
            _ => format!("%v{}", value.0),
        }
    }

    /// Whether the value is its call's only result, and so goes by the call's name.
    fn is_whole_result(&self, result: Value) -> bool {
        match self.function[self.function[result].args[0]].op.call() {
            Some(call) => self.function.calls[call].signature.results.len() == 1,
            None => self.function[result].ty == Type::TOKEN,
        }
    }

    pub fn typed(&self, value: Value) -> String {
        format!("{} {}", self.function[value].ty, self.name(value))
    }

    /// Prints an instruction on the way to the current one, and returns its name.
    pub fn helper(&mut self, text: impl Display) -> String {
        let name = format!("%v{}.{}", self.current.0, self.helpers);
        self.helpers += 1;
        put!(self.printer.text, "  {name} = {text}\n");
        name
    }

    /// A condition as `i1` lanes, which it no longer has once types are legal.
    pub fn condition(&mut self, mask: Value) -> String {
        let ty = self.function[mask].ty;
        let typed = self.typed(mask);
        if ty.lane() == Type::I1 {
            return typed;
        }
        format!("{} {}", ty.with_lane(Type::I1), self.helper(format_args!("icmp slt {typed}, zeroinitializer")))
    }

    fn instruction(&mut self, block: Block, value: Value) {
        let inst = &self.function[value];
        for &arg in &inst.args {
            if let Op::Runtime(name) = self.function[arg].op {
                let declaration = format!("void {}(...)", self.name(arg));
                self.printer.needed.entry(self.function.names[name].to_string()).or_insert(declaration);
            }
        }
        let (text, named) = match inst.op {
            Op::Result(_) if self.is_whole_result(value) => return,
            Op::Call(call) | Op::Invoke(call) | Op::AsmGoto(call) => {
                (self.call(block, call), !self.function.calls[call].signature.results.is_empty())
            }
            Op::LandingPad(pad) => (self.landing_pad(block, pad), true),
            op if op.is_terminator() => (self.terminator(block), false),
            op if op.access().is_some() => (self.access(), inst.ty != Type::VOID),
            _ => (self.computation(), inst.ty != Type::VOID),
        };
        self.printer.text += "  ";
        if named {
            put!(self.printer.text, "%v{} = ", value.0);
        }
        self.printer.text += &text;
        if inst.promises.contains(Promises::UNPREDICTABLE) {
            self.printer.text += ", !unpredictable !{}";
        }
        if let Some(node) = self.function.blocks[block].loop_hints
            && inst.op.is_terminator()
        {
            put!(self.printer.text, ", !llvm.loop !{}", node.0);
        }
        let location = self.function.location(inst.origin.debug);
        location.present().into_iter().for_each(|node| put!(self.printer.text, ", !dbg !{}", node.0));
        self.printer.text.push('\n');
    }

    /// The promises that LLVM allows on the current instruction, each after a blank.
    fn promises(&self) -> String {
        use Op::*;
        let inst = &self.function[self.current];
        let allowed: &[_] = match inst.op {
            Add | Sub | Mul | Shl | Trunc => {
                &[(Promises::NO_UNSIGNED_WRAP, " nuw"), (Promises::NO_SIGNED_WRAP, " nsw")]
            }
            UDiv | SDiv | LShr | AShr => &[(Promises::EXACT, " exact")],
            FAdd | FSub | FMul | FDiv | FRem => &[
                (Promises::REASSOCIATE, " reassoc"),
                (Promises::NO_NANS, " nnan"),
                (Promises::NO_SIGNED_ZEROS, " nsz"),
                (Promises::RECIPROCAL, " arcp"),
                (Promises::CONTRACT, " contract"),
            ],
            Or => &[(Promises::DISJOINT, " disjoint")],
            ZExt | UiToFp => &[(Promises::NON_NEGATIVE, " nneg")],
            PtrAdd => &[(Promises::IN_BOUNDS, " inbounds"), (Promises::NO_UNSIGNED_WRAP, " nuw")],
            _ => &[],
        };
        allowed.iter().filter(|(promise, _)| inst.promises.contains(*promise)).map(|(_, word)| *word).collect()
    }

    fn computation(&mut self) -> String {
        use Op::*;
        let inst = &self.function[self.current];
        let op = inst.op;
        let ty = inst.ty;
        let all = list(inst.args.iter().map(|&arg| self.typed(arg)));
        match (op, &inst.args[..]) {
            // Read back, it would promise that its count is small.
            (Shl | LShr | AShr, &[a, b]) if ty.is_vector() && !inst.promises.contains(Promises::SMALL_COUNT) => {
                let count = format!("urem {}, splat ({} {})", self.typed(b), ty.lane(), ty.lane_bits());
                let count = if ty.lane() == Type::I1 { "zeroinitializer".to_owned() } else { self.helper(count) };
                format!("{}{} {}, {count}", keyword(op), self.promises(), self.typed(a))
            }
            (Add | Sub | Mul | UDiv | SDiv | URem | SRem | And | Or | Xor | Shl | LShr | AShr, &[a, b])
            | (FAdd | FSub | FMul | FDiv | FRem, &[a, b]) => {
                format!("{}{} {}, {}", keyword(op), self.promises(), self.typed(a), self.name(b))
            }
            (_, &[a, b]) if op.is_int_compare() || op.is_float_compare() => {
                let predicate = keyword(op);
                let kind =
                    predicate.strip_prefix('f').map_or(format!("icmp {predicate}"), |rest| format!("fcmp {rest}"));
                let compare = match inst.promises.contains(Promises::SIGNALS) {
                    true => self.signalling_comparison(&predicate[1..], [a, b]),
                    false => format!("{kind} {}, {}", self.typed(a), self.name(b)),
                };
                match ty.lane() {
                    Type::I1 => compare,
                    _ => format!("sext {} {} to {ty}", ty.with_lane(Type::I1), self.helper(compare)),
                }
            }
            (Trunc | ZExt | SExt | FpTrunc | FpExt | FpToSi | FpToUi | SiToFp | UiToFp | Bitcast, _)
            | (PtrToInt | IntToPtr | AddrSpaceCast, _) => format!("{}{} {all} to {ty}", keyword(op), self.promises()),
            (Copy, _) => format!("bitcast {all} to {ty}"),
            (FNeg, _) => format!("fneg {all}"),
            (Freeze, _) => format!("freeze {all}"),
            (Select, &[mask, a, b]) => {
                let weights = inst.select_weights().map_or(String::new(), |weights| spell_weights(&weights));
                format!("select {}, {}, {}{weights}", self.condition(mask), self.typed(a), self.typed(b))
            }
            (PtrAdd, _) => format!("getelementptr{} i8, {all}", self.promises()),
            (ExtractLane, _) => format!("extractelement {all}"),
            (InsertLane, _) => format!("insertelement {all}"),
            (Splat, _) => {
                let first = self.helper(format_args!("insertelement {ty} undef, {all}, i64 0"));
                format!("shufflevector {ty} {first}, {ty} undef, {} zeroinitializer", ty.with_lane(Type::I32))
            }
            (Shuffle(mask), _) => {
                let lanes = self.function.masks[mask]
                    .iter()
                    .map(|&lane| if lane < 0 { "i32 poison".into() } else { format!("i32 {lane}") });
                format!("shufflevector {all}, {} <{}>", ty.with_lane(Type::I32), list(lanes))
            }
            (Result(index), &[whole]) => {
                let call = self.function[whole].op.call().map(|call| &*self.function.calls[call].signature);
                format!(
                    "extractvalue {} %v{}, {index}",
                    call.map_or("{ ptr, i32 }".to_owned(), attributes::result_type),
                    whole.0
                )
            }
            (Fence { order, single_thread }, _) => format!("fence{} {}", scope(single_thread), ordering(order)),
            (Alloca { align_log2 }, _) => format!("alloca i8, {all}, align {}", 1u64 << align_log2),
            _ => self.as_intrinsic(),
        }
    }

    fn access(&mut self) -> String {
        let inst = &self.function[self.current];
        let Some(access) = inst.op.access() else { return String::new() };
        let atomic = if access.order == Ordering::NotAtomic { "" } else { " atomic" };
        let volatile = if access.flags.contains(AccessFlags::VOLATILE) { " volatile" } else { "" };
        let order = format!("{} {}", scope(access.flags.contains(AccessFlags::SINGLE_THREAD)), ordering(access.order));
        let order = order.trim_end();
        let align = access.align();
        let all = list(inst.args.iter().map(|&arg| self.typed(arg)));
        let text = match (inst.op, &inst.args[..]) {
            (Op::Load(_), _) => format!("load{atomic}{volatile} {}, {all}{order}, align {align}", inst.ty),
            (Op::Store(_), &[address, value]) => {
                format!("store{atomic}{volatile} {}, {}{order}, align {align}", self.typed(value), self.typed(address))
            }
            (Op::AtomicRmw(operation, _), _) => {
                let operation = match operation {
                    RmwOp::SMax | RmwOp::SMin => keyword(operation).split_off(1),
                    _ => keyword(operation).replace("wrap", "_wrap").replace("usub", "usub_"),
                };
                return format!("atomicrmw{volatile} {operation} {all}{order}, align {align}");
            }
            (Op::CmpXchg(_), _) => {
                let failure = ordering(match access.order {
                    Ordering::Release => Ordering::Relaxed,
                    Ordering::AcqRel => Ordering::Acquire,
                    order => order,
                });
                let pair = self.helper(format_args!("cmpxchg{volatile} {all}{order} {failure}, align {align}"));
                return format!("extractvalue {{ {}, i1 }} {pair}, 0", inst.ty);
            }
            _ => self.as_intrinsic(),
        };
        text + &self.facts(access) + &self.range()
    }

    fn range(&self) -> String {
        let inst = &self.function[self.current];
        let Some(range) = self.printer.module.ranges.of(inst) else { return String::new() };
        if inst.ty.is_pointer() {
            return ", !nonnull !{}, !noundef !{}".to_owned();
        }
        let [first, end] = [range.first, range.last.wrapping_add(1)].map(|bits| inst.ty.signed(bits));
        format!(", !range !{{{0} {first}, {0} {end}}}, !noundef !{{}}", inst.ty)
    }

    fn facts(&self, access: Access) -> String {
        let scopes = (access.scopes != ScopesId::NONE).then(|| self.printer.module.scopes[access.scopes]);
        let nodes = [
            ("tbaa", access.tbaa.present()),
            ("alias.scope", scopes.and_then(|scopes| scopes.member_of)),
            ("noalias", scopes.and_then(|scopes| scopes.apart_from)),
        ];
        let flags = [
            (AccessFlags::NON_TEMPORAL, ", !nontemporal !{i32 1}"),
            (AccessFlags::INVARIANT, ", !invariant.load !{}"),
            (AccessFlags::PINNED, ", !chainsel.pinned !{}"),
        ];
        let nodes = nodes.into_iter().filter_map(|(kind, node)| Some(format!(", !{kind} !{}", node?.0)));
        nodes
            .chain(flags.iter().filter(|(flag, _)| access.flags.contains(*flag)).map(|(_, text)| text.to_string()))
            .chain(access.trap_code().map(|code| format!(", !chainsel.may_fault !{{i32 {code}}}")))
            .collect()
    }

    fn landing_pad(&self, block: Block, pad: PadId) -> String {
        let is_token =
            |&value: &Value| self.function[value].ty == Type::TOKEN && self.function[value].args[..] == [self.current];
        let ty = if self.function.blocks[block].insts.iter().any(is_token) { "token" } else { "{ ptr, i32 }" };
        let type_info = |&number: &u32| match self.function.type_infos.get((number as usize).wrapping_sub(1)) {
            Some(&Some(symbol)) => self.printer.address(symbol, 0),
            _ => "ptr null".to_owned(),
        };
        let pad = &self.function.pads[pad];
        let clauses = pad.clauses.iter().map(|clause| match clause {
            Clause::Catch(number) => format!(" catch {}", type_info(number)),
            Clause::Filter(numbers) => {
                format!(" filter [{} x ptr] [{}]", numbers.len(), list(numbers.iter().map(type_info)))
            }
        });
        format!("landingpad {ty}{}{}", if pad.cleanup { " cleanup" } else { "" }, clauses.collect::<String>())
    }

    fn terminator(&mut self, block: Block) -> String {
        let inst = &self.function[self.current];
        let edges = &self.function.blocks[block].edges;
        let weights = |weights: Vec<u32>| match edges.iter().any(|edge| edge.weight > 0) {
            true => spell_weights(&weights),
            false => String::new(),
        };
        match (inst.op, &inst.args[..]) {
            (Op::Jump, _) => format!("br {}", self.labels(block, 0)),
            (Op::Branch, &[condition]) => {
                let weights = weights(edges.iter().map(|edge| edge.weight).collect());
                format!("br {}, {}{weights}", self.typed(condition), self.labels(block, 0))
            }
            (Op::Switch(cases) | Op::JumpTable(cases), &[key]) => {
                let ty = self.function[key].ty;
                let mut text = format!("switch {}, {} [", self.typed(key), self.label(block, 0));
                // An edge's whole weight goes to the first case that takes it.
                let mut left: Vec<u32> = edges.iter().map(|edge| edge.weight).collect();
                let mut shares = vec![std::mem::take(&mut left[0])];
                for case in &self.function.cases[cases] {
                    put!(
                        text,
                        "\n    {ty} {}, {}",
                        spell(ty, &case.value.to_le_bytes()),
                        self.label(block, case.edge as usize)
                    );
                    shares.push(std::mem::take(&mut left[case.edge as usize]));
                }
                format!("{text}\n  ]{}", weights(shares))
            }
            (Op::IndirectJump, &[address]) => {
                let weights = weights(edges.iter().map(|edge| edge.weight).collect());
                format!("indirectbr {}, [{}]{weights}", self.typed(address), self.labels(block, 0))
            }
            (Op::Return, []) => "ret void".to_owned(),
            (Op::Return, &[value]) => format!("ret {}", self.typed(value)),
            (Op::Return, values) => {
                let ty = attributes::result_type(&self.function.signature);
                let mut whole = "undef".to_owned();
                for (index, &value) in values.iter().enumerate() {
                    whole = self.helper(format!("insertvalue {ty} {whole}, {}, {index}", self.typed(value)));
                }
                format!("ret {ty} {whole}")
            }
            _ => "unreachable".to_owned(),
        }
    }
}

fn spell_weights(weights: &[u32]) -> String {
    format!(", !prof !{{!\"branch_weights\", {}}}", list(weights.iter().map(|weight| format!("i32 {weight}"))))
}
