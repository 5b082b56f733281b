//! The builder under random use and misuse.
//!
//! A function grows one random call at a time. A call that the builder refuses must be named in the error, and is then
//! left out, so that the function gets long. What is left in the end must compile, or be refused in good order.

use std::panic::{AssertUnwindSafe, catch_unwind};

use chainsel::builder::{
    Access, Attribute, Builder, CSignature, CType, Call, Clause, Data, Destination, Hint, Promise, Transfer, Variable,
};
use chainsel::ir::{
    Block, CallConv, Linkage, Ordering, Param, RmwOp, Signature, SymbolId, TlsModel, Type, Value, Visibility,
};
use chainsel::{ErrorKind, Jit, Module, OptLevel, Options, Result};

/// The number of a method, and the numbers that choose its arguments.
type Step = (u8, u16);

/// What a function's builder has handed out.
#[derive(Clone)]
struct Handles {
    values: Vec<Value>,
    blocks: Vec<Block>,
    variables: Vec<Variable>,
    symbols: Vec<SymbolId>,
}

/// Takes arguments from a function's own handles, and now and then from another's.
struct Chooser<'a> {
    own: &'a Handles,
    foreign: &'a Handles,
    digits: u64,
    took_foreign: bool,
}

impl Chooser<'_> {
    fn of<T: Clone>(&mut self, choices: &[T]) -> T {
        self.digits = self.digits.wrapping_mul(0x9e37_79b9_7f4a_7c15).wrapping_add(1);
        choices[(self.digits >> 40) as usize % choices.len()].clone()
    }

    fn handle<T: Copy>(&mut self, list: fn(&Handles) -> &[T]) -> T {
        let is_foreign = self.of(&Vec::from_iter(0..40)) == 0;
        self.took_foreign |= is_foreign;
        self.of(list(if is_foreign { self.foreign } else { self.own }))
    }

    fn value(&mut self) -> Value {
        self.handle(|handles| &handles.values)
    }

    /// Mostly one of this type, so that many calls are right.
    fn typed(&mut self, b: &Builder, ty: Type) -> Value {
        let suitable: Vec<_> = self.own.values.iter().copied().filter(|&value| b.type_of(value) == ty).collect();
        if suitable.is_empty() || self.of(&[true, false, false, false, false]) {
            self.value()
        } else {
            self.of(&suitable)
        }
    }

    fn alike<const N: usize>(&mut self, b: &Builder) -> [Value; N] {
        let ty = b.type_of(self.of(&self.own.values));
        [(); N].map(|()| self.typed(b, ty))
    }

    fn values(&mut self) -> Vec<Value> {
        (0..self.of(&[0, 0, 1, 1, 2])).map(|_| self.value()).collect()
    }

    fn block(&mut self) -> Block {
        self.handle(|handles| &handles.blocks)
    }

    fn destination(&mut self) -> Destination {
        let args = if self.of(&[true, false, false]) { self.values() } else { Vec::new() };
        Destination::new(self.block(), &args).weight(self.of(&[0, 1, u32::MAX]))
    }

    fn symbol(&mut self) -> SymbolId {
        self.handle(|handles| &handles.symbols)
    }

    fn ty(&mut self) -> Type {
        let odd = self.of(&[3, 24, 65, 200]);
        let lanes = [Type::I1, Type::I8, Type::I32, Type::I64, Type::I128, Type::integer(odd).unwrap(), Type::PTR];
        let others = [Type::REFERENCE, Type::F16, Type::F32, Type::F64, Type::F80, Type::F128, Type::VOID];
        let lane = self.of(&[lanes, others].concat());
        Type::vector(lane, self.of(&[0, 0, 0, 0, 1, 3, 4])).unwrap_or(lane)
    }

    fn size(&mut self) -> u64 {
        self.of(&[0, 1, 3, 8, 8, 16, 64, 1 << 32, u64::MAX])
    }

    fn order(&mut self) -> Ordering {
        use Ordering::*;
        self.of(&[NotAtomic, Unordered, Relaxed, Acquire, Release, AcqRel, SeqCst])
    }

    fn access(&mut self) -> Access {
        let plain = Access::new();
        let (aligned, atomic) = (plain.align(self.size()), plain.atomic(self.order()));
        let flagged = [plain.volatile(), plain.invariant(), plain.non_temporal(), atomic.single_thread()];
        self.of(&[[plain, aligned, atomic, plain.alias_class(1)], flagged].concat())
    }

    fn attribute(&mut self) -> Attribute {
        use Attribute::*;
        let of_calls = [NoUnwind, NoReturn, ReturnsTwice, Cold, Pure, GcLeaf, DeoptLiveIn, AlwaysInline];
        self.of(&[of_calls, [Gc, Gc, Gc, Naked, StackProtector, RealignStack, NoImplicitFloat, StrictFloat]].concat())
    }

    fn c_type(&mut self) -> CType {
        let element = self.of(&[CType::I8, CType::FLOAT, CType::I128, CType::LONG_DOUBLE, CType::POINTER]);
        let compound = self.of(&[CType::array, CType::vector])(&element, self.of(&[0, 1, 3, 4, 8]));
        compound.unwrap_or(element)
    }

    fn call(&mut self) -> Call {
        let names =
            ["llvm.sin.f64", "llvm.ctlz.i64", "llvm.va_start", "llvm.vector.reduce.add", "llvm.frameaddress", "f"];
        let rare = ["llvm.experimental.gc.relocate", "llvm.experimental.deoptimize", "llvm.masked.gather", "llvm.powi"];
        let results: Vec<_> = (0..self.of(&[0, 1, 1, 2])).map(|_| self.ty()).collect();
        let call = match self.of(&[0, 0, 0, 1, 2, 3]) {
            0 => Call::direct(self.symbol()),
            1 => {
                let conv = self.of(&[CallConv::C, CallConv::Tail, CallConv::Win64, CallConv::PreserveAll]);
                Call::indirect(self.value(), &Signature::new(&[], &results).variadic().convention(conv))
            }
            2 => Call::intrinsic(self.of(&[&names[..], &rare].concat()), &results),
            _ => Call::assembly(self.of(&["", "inc $0"]), self.of(&["", "r", "=r,0", "=*rm", "!i", "=x"]), &results),
        };
        match self.of(&Vec::from_iter(0..14)) {
            0 => call.tail(),
            1 => call.must_tail(),
            2 | 3 => call.unwind_to(self.block()),
            4 => call.may_jump_to(&[self.block()]),
            5 => call.deopt(&self.values()),
            6 => call.gc_transition(&self.values()),
            7 => call.gc_regions(&self.values()),
            8 => call.patch_bytes(self.of(&[1, 13])),
            9 => call.memory_operand(self.of(&[0, 9]), self.size()),
            10 => call.attribute(self.attribute()),
            _ => call,
        }
    }
}

fn compute<'m>(b: &mut Builder<'m>, method: u8, c: &mut Chooser) -> Value {
    let binary = [Builder::add, Builder::sdiv, Builder::shl, Builder::sadd_sat, Builder::ult, Builder::smul_overflows];
    let float = [Builder::fmul, Builder::frem, Builder::minimum, Builder::fult, Builder::copysign, Builder::fone];
    let unary = [Builder::ctlz, Builder::bswap, Builder::sqrt, Builder::round_away, Builder::opaque];
    let resizing = [Builder::trunc, Builder::sext, Builder::fpext, Builder::fptosi_sat, Builder::uitofp];
    let casts = [Builder::bitcast, Builder::ptrtoint, Builder::inttoptr, Builder::addrspacecast, Builder::splat];
    match method {
        0..3 => {
            let [x, y] = c.alike(b);
            let operation: fn(&mut Builder<'m>, Value, Value) -> Value = c.of(&[binary, float].concat());
            operation(b, x, y)
        }
        3 => c.of(&unary)(b, c.value()),
        4..7 => c.of(&[resizing, casts].concat())(b, c.ty(), c.value()),
        7 => b.int(c.ty(), c.of(&[0, -1, i128::MAX])),
        8 => b.float(c.ty(), c.of(&[2.0, f64::NAN])),
        9 => b.constant(c.ty(), &vec![0xfe; c.of(&[0, 1, 8, 16])]),
        10 => b.undefined(c.ty()),
        11 => {
            let lanes: [Value; 2] = c.alike(b);
            b.vector(b.type_of(lanes[0]), &lanes)
        }
        12 => {
            let [x, y] = c.alike(b);
            b.select(c.typed(b, Type::I1), x, y)
        }
        13 => {
            let [x, y] = c.alike(b);
            b.shuffle(x, y, &[c.of(&[0, 5, 900]), 1, 0])
        }
        14 => b.extract(c.value(), c.typed(b, Type::I64)),
        15 => b.insert(c.value(), c.of(&[0, 77]), c.value()),
        16 => b.address(c.symbol()),
        17 => b.offset(c.value(), c.typed(b, Type::I64)),
        18 => b.slot(c.size(), c.size()),
        19 => b.alloca(c.typed(b, Type::I64), c.size()),
        20 => b.load_with(c.ty(), c.typed(b, Type::PTR), c.access()),
        21 => b.masked_load_with(c.typed(b, Type::PTR), c.value(), c.value(), c.access()),
        22 => b.atomic_rmw(c.of(&[RmwOp::Xchg, RmwOp::Nand, RmwOp::FAdd]), c.typed(b, Type::PTR), c.value(), c.order()),
        23 => {
            let [x, y] = c.alike(b);
            b.compare_exchange(c.typed(b, Type::PTR), x, y, c.order())
        }
        24 => b.block_param(c.block(), c.ty()),
        25 => b.block_address(c.block()),
        26 => b.get(c.handle(|handles| &handles.variables)),
        27 => b.va_arg(c.typed(b, Type::PTR), &c.c_type()),
        28 => b.call_c(c.typed(b, Type::PTR), &CSignature::new(&[c.c_type()], Some(c.c_type())).avx(), &[c.value()]),
        29 => b.param(c.of(&[0, 9])),
        30 => b.reference_slot(c.of(&[0, 2, u16::MAX])),
        31 => b.selector(Some(c.symbol())),
        _ => b.call_with(c.call(), &c.values()),
    }
}

fn act(b: &mut Builder, method: u8, c: &mut Chooser) {
    use Promise::*;
    match method {
        0..4 => b.store_with(c.typed(b, Type::PTR), c.value(), c.access()),
        4 | 5 => b.set(c.handle(|handles| &handles.variables), c.value()),
        6 => b.switch(c.value(), &[(c.of(&[0, 256]), c.block()), (0, c.block())], c.block()),
        7 => b.switch_with(c.value(), &[(-1, c.destination())], c.destination()),
        8 | 9 => b.branch(c.typed(b, Type::I1), c.destination(), c.destination()),
        10 => b.jump(c.destination()),
        11 => b.indirect_jump(c.typed(b, Type::PTR), &[c.block()]),
        12 => b.ret(&c.values()),
        13 => b.resume(c.typed(b, Type::PTR)),
        14 => b.fence(c.order()),
        15 => b.memcpy_with(c.value(), c.value(), c.of(&[0, 40]), Transfer::aligned(c.size(), 1).inline()),
        16 => b.memset(c.typed(b, Type::PTR), 7, c.typed(b, Type::I64), c.size()),
        17 => c.of(&[Builder::lifetime_start, Builder::lifetime_end, Builder::stack_restore])(b, c.value()),
        18 => b.promise(c.value(), c.of(&[NoSignedWrap, Exact, NonNegative, NonZero, InBounds, AnyOrder])),
        19 => b.hint(c.of(&[Hint::Unpredictable, Hint::Unroll])),
        20 => b.position(c.of(&["a.toy", "\"\0\n"]), c.of(&[0, u32::MAX]), 1),
        21 => b.enter_inlined("inner"),
        22 => b.leave_inlined(),
        23 => _ = b.landing_pad_with(c.symbol(), &[Clause::Filter(vec![c.symbol()])], true),
        24 => {
            let (attribute, function) = (c.attribute(), c.own.symbols[0]);
            b.module().declaration(function).unwrap().attribute(attribute);
        }
        _ => b.switch_to(c.block()),
    }
}

/// Declares a function and its neighbours, whose names start with `prefix`, and opens its body.
fn start<'m>(module: &'m mut Module, prefix: &str) -> Result<(Builder<'m>, Handles)> {
    let own = Signature::new(&[Type::I64, Type::PTR, Type::REFERENCE], &[Type::I64]).param(Param::static_chain());
    let symbols = vec![
        module.declare_function(&format!("{prefix}f"), &own)?,
        module.declare_function(&format!("{prefix}any"), &Signature::new(&[], &[Type::I64]).variadic())?,
        module.define_data(&format!("{prefix}data"), Data::zeroed(64))?,
        module.declare_data(&format!("{prefix}local"))?,
    ];
    module.declaration(symbols[3])?.thread_local(TlsModel::GeneralDynamic)?;
    let mut b = module.define(symbols[0])?;
    let [x, pointer, reference] = [0, 1, 2].map(|index| b.param(index));
    let vector = b.int(Type::vector(Type::I32, 4)?, 3);
    let values =
        vec![x, pointer, reference, vector, b.slot(16, 8), b.float(Type::F64, 1.5), b.eq(x, 0), b.eq(vector, 1)];
    let blocks = vec![b.current_block(), b.block(), b.block(), b.block()];
    let variables = vec![b.variable(Type::I64), b.variable(Type::REFERENCE)];
    // The last block is a landing pad.
    b.switch_to(blocks[3]);
    b.landing_pad(symbols[1], &[None], false);
    b.switch_to(blocks[0]);
    Ok((b, Handles { values, blocks, variables, symbols }))
}

/// Takes the steps. Also says whether any of them was given something of another function or module.
fn build(steps: &[Step], foreign: &Handles) -> (Result<Module>, bool) {
    let (mut module, mut took_foreign) = (Module::new(), false);
    let (mut b, mut own) = start(&mut module, "").unwrap();
    for &(method, digits) in steps {
        let mut chooser = Chooser { own: &own, foreign, digits: digits.into(), took_foreign };
        let value = match method % 68 {
            method @ ..40 => Some(compute(&mut b, method, &mut chooser)),
            method => (act(&mut b, method - 40, &mut chooser), None).1,
        };
        took_foreign = chooser.took_foreign;
        own.values.extend(value.filter(|&value| b.type_of(value) != Type::VOID));
    }
    // The newest value is stored, so that what leads to it is compiled.
    if !b.is_terminated() {
        b.store(own.values[1], own.values[own.values.len() - 1]);
    }
    for index in 0..=own.blocks.len() {
        if !b.is_terminated() {
            let result = b.get(own.variables[0]);
            b.ret(&[result]);
        }
        b.switch_to(own.blocks[index % own.blocks.len()]);
    }
    (b.finish().map(|()| module), took_foreign)
}

fn check(steps: Vec<Step>) -> std::result::Result<(), String> {
    let mut elsewhere = Module::new();
    let (foreign, mut accepted) = (start(&mut elsewhere, "other_").unwrap().1, Vec::new());
    for step in steps {
        accepted.push(step);
        match build(&accepted, &foreign) {
            (Ok(module), true) => return Err(format!("a foreign handle was accepted in\n{module}")),
            (Ok(_), false) => {}
            (Err(error), _) if error.message().starts_with('`') && error.message().contains("(at ") => {
                _ = accepted.pop()
            }
            (Err(error), _) if error.message().contains("is never ended") => _ = accepted.pop(),
            (Err(error), _) => return Err(format!("this names no instruction: {error}")),
        }
    }
    compile_in_every_way(&build(&accepted, &foreign).0.map_err(|error| error.to_string())?)
}

/// A refusal is in order, and a panic or a failed check of the compiler's own work is not.
fn compile_in_every_way(module: &Module) -> std::result::Result<(), String> {
    type Way = fn(Module, Options) -> Result<()>;
    let ways: [(&str, Way); 5] = [
        ("-O0", |module, options| module.emit_assembly(&options.level(OptLevel::None)).map(drop)),
        ("-O2", |module, options| module.emit_object(&options).map(drop)),
        ("the JIT", |module, options| Jit::new(&options)?.add(module).map(drop)),
        ("BPF", |module, options| module.emit_object(&options.triple("bpfel")).map(drop)),
        ("text", |module, options| module.emit_llvm(&options, None).map(drop)),
    ];
    ways.into_iter().try_for_each(|(name, way)| {
        match catch_unwind(AssertUnwindSafe(|| way(module.clone(), Options::new().verify(true)))) {
            Ok(Err(error)) if error.kind() == ErrorKind::Internal => Err(format!("{name}: {error}\n{module}")),
            Ok(_) => Ok(()),
            Err(_) => Err(format!("{name} panicked on\n{module}")),
        }
    })
}

#[test]
fn a_misuse_is_named_and_the_rest_compiles() {
    crate::seeded::check(100, check);
}

/// Changes a module or one of its symbols, and gives any new symbol.
fn declare(module: &mut Module, method: u8, c: &mut Chooser) -> Result<Option<SymbolId>> {
    use Linkage::*;
    let (name, symbol) = (c.of(&["a", "b", "c", "f", "data", "", ".text", "x\0\"\n"]), c.symbol());
    let (size, offset) = (c.of(&[0, 1, 3, 8, 8, 16, 4096, u64::MAX]), c.of(&[0, 4, -1, i64::MIN]));
    let data = c.of(&[Data::zeroed(16), Data::zeroed(size), Data::new([1; 16]).constant(), Data::c_string(c"text")]);
    match method % 20 {
        0 => return module.define_data(name, data.align(size)).map(Some),
        1 => {
            return module
                .define_data(name, c.of(&[Data::address, Data::address32])(data, size, symbol, offset))
                .map(Some);
        }
        2 => return module.define_data(name, data.distance(size, symbol, c.symbol(), offset)).map(Some),
        3 => return module.alias_at(name, symbol, offset).map(Some),
        4 => return module.ifunc(name, symbol).map(Some),
        5 => return module.declare_function(name, &Signature::new(&[c.ty()], &[])).map(Some),
        6 => module.add_constructor_for(symbol, c.symbol(), 1)?,
        7 => module.add_destructor(symbol, u16::MAX)?,
        8 => module.set_source_name(name),
        9 => _ = module.declaration(symbol)?.section(name),
        10 => _ = module.declaration(symbol)?.comdat(name),
        11 => _ = module.declaration(symbol)?.section_group(name),
        12 => _ = module.declaration(symbol)?.align(size)?,
        13 => _ = module.declaration(symbol)?.address_space(c.of(&[1, 256, u32::MAX]))?,
        14 => _ = module.declaration(symbol)?.thread_local(c.of(&[TlsModel::LocalDynamic, TlsModel::LocalExec]))?,
        15 => _ = module.declaration(symbol)?.constant().unnamed_addr(),
        16 => _ = module.declaration(symbol)?.visibility(Visibility::Hidden).used(),
        _ => {
            let linkage = c.of(&[External, Private, Weak, LinkOnceOdr, Common, ExternWeak, AvailableExternally]);
            module.declaration(symbol)?.linkage(linkage);
        }
    }
    Ok(None)
}

#[test]
fn any_declarations_compile_or_are_refused() {
    crate::seeded::check(100, |steps: Vec<Step>| {
        let (mut module, mut elsewhere) = (Module::new(), Module::new());
        let (foreign, (mut b, mut own)) = (start(&mut elsewhere, "other_").unwrap().1, start(&mut module, "").unwrap());
        for &(method, digits) in steps.iter().take(6) {
            let mut chooser = Chooser { own: &own, foreign: &foreign, digits: digits.into(), took_foreign: false };
            let symbol = declare(b.module(), method, &mut chooser).unwrap_or(None);
            let address = b.address(symbol.unwrap_or_else(|| chooser.of(&own.symbols)));
            b.store_with(own.values[1], address, Access::new().volatile());
            own.symbols.extend(symbol);
        }
        b.ret(&own.values[..1]);
        b.switch_to(own.blocks[3]);
        b.unreachable();
        b.finish().map_or(Ok(()), |()| compile_in_every_way(&module))
    });
}
