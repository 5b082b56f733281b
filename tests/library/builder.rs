//! Functions made with the builder, run in the JIT, and what it says to misuse.

use chainsel::builder::{Access, Attribute, Builder, Call, Data, Destination, Hint};
use chainsel::ir::{CallConv, Linkage, Ordering, RmwOp, Signature, TlsModel, Type, Value};
use chainsel::{ErrorKind, Interpreter, Jit, Module, OptLevel, Options};

/// A module with the function `i64 f(i64)`, whose body `make` builds from the parameter.
fn build(make: impl FnOnce(&mut Builder, Value)) -> chainsel::Result<Module> {
    let mut module = Module::new();
    let f = module.declare_function("f", &Signature::new(&[Type::I64], &[Type::I64]))?;
    let mut b = module.define(f)?;
    let x = b.param(0);
    make(&mut b, x);
    b.finish().map(|()| module)
}

/// Calls `f` with each argument in turn, at both levels and after a trip through text.
fn assert_gives(make: impl FnOnce(&mut Builder, Value), calls: &[(i64, i64)]) {
    let module = build(make).unwrap();
    let reread = Module::parse(module.to_string()).unwrap();
    for (module, level) in [(module.clone(), OptLevel::None), (module, OptLevel::Speed), (reread, OptLevel::Speed)] {
        let jit = Jit::new(&Options::new().level(level).verify(true)).unwrap();
        jit.define_symbol("fail", fail as *const u8);
        jit.add(module).unwrap();
        let f: unsafe extern "C" fn(i64) -> i64 = jit.function("f").unwrap();
        calls
            .iter()
            .for_each(|&(argument, result)| assert_eq!(unsafe { f(argument) }, result, "f({argument}) at {level:?}"));
    }
}

extern "C-unwind" fn fail() {
    std::panic::resume_unwind(Box::new(()));
}

#[test]
fn variables_swap_in_a_loop() {
    let fibonacci = |b: &mut Builder, n| {
        let [test, body, done, dead] = [(); 4].map(|()| b.block());
        let [left, this, next] = [(); 3].map(|()| b.variable(Type::I64));
        b.set(left, n);
        b.set(next, 1);
        b.jump(test);
        b.switch_to(done);
        let result = b.get(this);
        b.ret(&[result]);
        b.switch_to(dead);
        let never = b.get(next);
        b.set(this, never);
        b.jump(test);
        b.switch_to(body);
        let (x, y, count) = (b.get(this), b.get(next), b.get(left));
        let (sum, count) = (b.add(x, y), b.sub(count, 1));
        b.set(this, y);
        b.set(next, sum);
        b.set(left, count);
        b.jump(test);
        b.switch_to(test);
        let count = b.get(left);
        let more = b.sgt(count, 0);
        b.branch(more, Destination::from(body).weight(9), Destination::from(done).weight(1));
    };
    assert_gives(fibonacci, &[(0, 0), (1, 1), (10, 55), (90, 2_880_067_194_370_816_120)]);
}

#[test]
fn switches_and_block_addresses_choose() {
    let choose = |b: &mut Builder, x| {
        let [small, negative, other, via, done] = [(); 5].map(|()| b.block());
        let result = b.block_param(done, Type::I64);
        let key = b.trunc(Type::I8, x);
        b.switch(key, &[(1, small), (2, small), (-1, via)], other);
        b.switch_to(via);
        let address = b.block_address(negative);
        b.indirect_jump(address, &[negative, other]);
        for (block, number) in [(small, 10), (negative, 20), (other, 30)] {
            b.switch_to(block);
            let number = b.int(Type::I64, number);
            b.jump(Destination::new(done, &[number]));
        }
        b.switch_to(done);
        b.ret(&[result]);
    };
    assert_gives(choose, &[(1, 10), (2, 10), (255, 20), (3, 30)]);
}

#[test]
fn data_holds_bytes_and_addresses() {
    let look_up = |b: &mut Builder, index| {
        let bytes = b.module().define_data("bytes", Data::new([5, 6, 7, 8]).constant()).unwrap();
        let table = b.module().define_data("table", Data::zeroed(16).address(8, bytes, 1)).unwrap();
        let total = b.module().define_data("total", Data::zeroed(8)).unwrap();
        b.module()
            .declaration(total)
            .unwrap()
            .linkage(Linkage::Internal)
            .thread_local(TlsModel::GeneralDynamic)
            .unwrap();
        let (table, total) = (b.address(table), b.address(total));
        let entry = b.offset(table, 8);
        let start = b.load(Type::PTR, entry);
        let byte = b.offset(start, index);
        let byte = b.load_with(Type::I8, byte, Access::new().volatile());
        let byte = b.zext(Type::I64, byte);
        let before = b.atomic_rmw(RmwOp::Add, total, byte, Ordering::SeqCst);
        b.ret(&[before]);
    };
    assert_gives(look_up, &[(0, 0), (2, 6), (-1, 14), (0, 19)]);
}

#[test]
fn vectors_load_only_the_masked_lanes() {
    let sum_of_first = |b: &mut Builder, count| {
        let ty = Type::vector(Type::I64, 4).unwrap();
        let numbers =
            b.module().define_data("numbers", Data::new([1i64, 20, 300].map(i64::to_le_bytes).concat())).unwrap();
        let (numbers, limit) = (b.address(numbers), b.splat(ty, count));
        let (lanes, zeros) = (b.vector(Type::I64, &[0, 1, 2, 3]), b.int(ty, 0));
        let mask = b.slt(lanes, limit);
        let loaded = b.masked_load(numbers, mask, zeros);
        let swapped = b.shuffle(loaded, zeros, &[1, 0, 2, 4]);
        let (first, sum) = (
            b.extract(swapped, 0),
            b.call_with(Call::intrinsic("llvm.vector.reduce.add.v4i64", &[Type::I64]), &[swapped]),
        );
        let result = b.add(sum, first);
        b.ret(&[result]);
    };
    assert_gives(sum_of_first, &[(0, 0), (1, 1), (3, 341)]);
}

#[test]
fn numbers_take_the_type_beside_them() {
    let compute = |b: &mut Builder, x| {
        let (wide, float) = (b.sext(Type::I128, x), b.sitofp(Type::F32, x));
        let (wide, float) = (b.mul(wide, -3), b.fmul(float, 0.5));
        let high = b.ashr(wide, 64);
        let (high, half) = (b.trunc(Type::I64, high), b.fptosi(Type::I64, float));
        let result = b.add(high, half);
        b.ret(&[result]);
    };
    assert_gives(compute, &[(10, 4), (-10, -5)]);
}

#[test]
fn inline_assembly_jumps_to_a_block() {
    let sign = |b: &mut Builder, x| {
        let negative = b.block();
        b.call_with(
            Call::assembly("test $0, $0\njs ${1:l}", "r,!i,~{flags}", &[]).intel_syntax().may_jump_to(&[negative]),
            &[x],
        );
        b.ret(&[x]);
        b.switch_to(negative);
        let zero = b.int(Type::I64, 0);
        b.ret(&[zero]);
    };
    assert_gives(sign, &[(5, 5), (-5, 0)]);
}

#[test]
fn a_hint_decides_whether_a_loop_is_unrolled() {
    let branches = |hint| {
        let module = build(|b, x| {
            let (again, done, count) = (b.block(), b.block(), b.variable(Type::I64));
            let address = b.inttoptr(Type::PTR, x);
            b.jump(again);
            b.switch_to(again);
            let so_far = b.get(count);
            b.store_with(address, so_far, Access::new().volatile());
            let next = b.add(so_far, 1);
            b.set(count, next);
            let more = b.ult(next, 4);
            b.branch(more, again, done);
            b.hint(hint);
            b.switch_to(done);
            b.ret(&[x]);
        });
        module.unwrap().emit_llvm(&Options::new(), None).unwrap().contents.matches("br i1").count()
    };
    assert_eq!([branches(Hint::Unroll), branches(Hint::NoUnroll)], [0, 1]);
}

#[test]
fn a_distance_leads_from_one_variable_to_another() {
    let follow = |b: &mut Builder, _| {
        let target = b.module().define_data("target", Data::new(77i64.to_le_bytes())).unwrap();
        let table = b.module().declare_data("table").unwrap();
        b.module().define_data("table", Data::zeroed(8).distance(4, table, target, 0)).unwrap();
        let (table, copy) = (b.address(table), b.slot(8, 8));
        let entry = b.offset(table, 4);
        let distance = b.load(Type::I32, entry);
        let distance = b.sext(Type::I64, distance);
        let address = b.offset(table, distance);
        b.lifetime_start(copy);
        b.memcpy(copy, address, 8, 8);
        let number = b.load(Type::I64, copy);
        b.lifetime_end(copy);
        b.ret(&[number]);
    };
    assert_gives(follow, &[(0, 77)]);
}

#[test]
fn a_panic_runs_the_cleanup_on_its_way_through() {
    let module = build(|b, address| {
        let nothing = Signature::new(&[], &[]);
        let [fail, personality] =
            ["fail", "__gcc_personality_v0"].map(|name| b.module().declare_function(name, &nothing).unwrap());
        let pad = b.block();
        b.call_with(Call::direct(fail).unwind_to(pad), &[]);
        b.ret(&[address]);
        b.switch_to(pad);
        let (exception, _) = b.landing_pad(personality, &[], true);
        let (flag, done) = (b.inttoptr(Type::PTR, address), b.int(Type::I32, 7));
        b.store(flag, done);
        b.resume(exception);
    });
    let jit = Jit::new(&Options::new().verify(true)).unwrap();
    jit.define_symbol("fail", fail as *const u8);
    jit.add(module.unwrap()).unwrap();
    let f: unsafe extern "C-unwind" fn(*mut i32) -> i64 = jit.function("f").unwrap();
    let mut flag = 0;
    assert!(std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| unsafe { f(&raw mut flag) })).is_err());
    assert_eq!(flag, 7);
}

#[test]
fn a_reference_in_a_variable_gets_a_stack_map() {
    let mut module = Module::new();
    let collect = module.declare_function("collect", &Signature::new(&[], &[])).unwrap();
    let keep = module.declare_function("keep", &Signature::new(&[Type::REFERENCE], &[Type::REFERENCE])).unwrap();
    module.declaration(keep).unwrap().attribute(Attribute::Gc);
    let mut b = module.define(keep).unwrap();
    let (object, variable, later) = (b.param(0), b.variable(Type::REFERENCE), b.block());
    b.set(variable, object);
    b.call_with(Call::direct(collect).statepoint_id(42), &[]);
    b.jump(later);
    b.switch_to(later);
    let object = b.get(variable);
    b.ret(&[object]);
    b.finish().unwrap();
    let maps = module.emit_object(&Options::new()).unwrap().stack_maps;
    let records: Vec<_> =
        maps.iter().flat_map(|map| &map.records).map(|record| (record.id, record.pairs.len())).collect();
    assert_eq!(records, [(42, 1)]);
}

#[test]
fn positions_reach_the_code_and_the_errors() {
    let module = build(|b, x| {
        b.position("main.toy", 3, 1);
        let square = b.mul(x, x);
        b.position("odd \"name\".toy", 9, 4);
        b.call_with(Call::intrinsic("llvm.no.such.thing", &[]), &[]);
        b.ret(&[square]);
    });
    let error = module.unwrap().emit_object(&Options::new()).unwrap_err();
    assert_eq!((error.kind(), error.function(), error.line()), (ErrorKind::Unsupported, Some("f"), None));
    assert_eq!(error.source_position().unwrap().to_string(), "odd \"name\".toy:9:4");
}

#[test]
fn a_misuse_names_the_instruction_and_the_line_of_rust() {
    let mut line = 0;
    let error = build(|b, x| {
        let narrow = b.trunc(Type::I32, x);
        line = line!() + 1;
        let sum = b.add(x, narrow);
        let product = b.mul(sum, 2);
        b.ret(&[product]);
    });
    let expected = format!(
        "in function `f`: `add`: there is no `add` that takes (i64, i32) and gives i64 (at {}:{line}:",
        file!()
    );
    let message = error.unwrap_err().to_string();
    assert!(message.starts_with(&expected), "{message}");
}

#[test]
fn each_kind_of_misuse_is_explained() {
    type Misuse = fn(&mut Builder, Value);
    let cases: [(Misuse, &str); 8] = [
        (|_, _| {}, "block b0 is never ended"),
        (|b, _| b.ret(&[]), "`ret`: the function returns (i64), not ()"),
        (|b, _| _ = b.param(1), "`param`: there are only 1 parameters"),
        (|b, x| _ = b.add(x, 0.5), "`add`: the float 0.5 is no value of type `i64`"),
        (|b, _| b.jump(b.current_block()), "`jump`: that is the entry block"),
        (|b, _| _ = b.slot(8, 3), "`slot`: an alignment is a power of two"),
        (|b, x| [x, x].into_iter().for_each(|x| b.ret(&[x])), "`ret`: the block has already ended"),
        (
            |b, x| {
                let (one_way, join, odd) = (b.block(), b.block(), b.trunc(Type::I1, x));
                b.branch(odd, one_way, join);
                b.switch_to(one_way);
                let double = b.add(x, x);
                b.jump(join);
                b.switch_to(join);
                b.ret(&[double]);
            },
            "`ret`: the `add` of line",
        ),
    ];
    for (misuse, expected) in cases {
        let error = build(misuse).unwrap_err();
        assert!(error.message().contains(expected), "{error}");
    }
    let mut module = Module::new();
    let data = module.define_data("x", Data::zeroed(8)).unwrap();
    assert!(module.define(data).is_err());
    assert!(module.define_data("x", Data::zeroed(8)).is_err());
    assert!(module.declare_function("x", &Signature::new(&[], &[])).is_err());
    assert!(module.define_data("y", Data::zeroed(8).address(1, data, 0)).is_err());
    let mut other = Module::new();
    assert!(other.declaration(data).is_err());
    other.declare_data("another").unwrap();
    assert!(other.declaration(data).is_err() && module.clone().declaration(data).is_ok());
}

/// `f(x)` passes `x` to `x + 12` to a handler, which gives back the first and the last three.
#[test]
fn preserve_none_with_results_in_memory() {
    let mut module = Module::new();
    let signature = Signature::new(&[Type::I64; 13], &[Type::I64; 4]).convention(CallConv::PreserveNone);
    let handler = module.declare_function("handler", &signature).unwrap();
    module.declaration(handler).unwrap().attribute(Attribute::NoInline);
    let mut b = module.define(handler).unwrap();
    let results = [0, 10, 11, 12].map(|position| b.param(position));
    b.ret(&results);
    b.finish().unwrap();

    let f = module.declare_function("f", &Signature::new(&[Type::I64], &[Type::I64])).unwrap();
    let mut b = module.define(f).unwrap();
    let x = b.param(0);
    let args: Vec<_> = (0..13u64).map(|step| b.add(x, step)).collect();
    let results = b.call_for_all(Call::direct(handler), &args);
    let sum = results.iter().fold(x, |sum, &result| b.add(sum, result));
    b.ret(&[sum]);
    b.finish().unwrap();

    for (stage, mut interpreter) in Interpreter::after_each_stage(&module, &Options::new()).unwrap() {
        assert_eq!(interpreter.call("handler", &Vec::from_iter(0..13)).unwrap(), [0, 10, 11, 12], "after {stage}");
    }
    for module in [Module::parse(module.to_string()).unwrap(), module] {
        let jit = Jit::new(&Options::new().verify(true)).unwrap();
        jit.add(module).unwrap();
        let f: unsafe extern "C" fn(i64) -> i64 = jit.function("f").unwrap();
        assert_eq!(unsafe { f(100) }, 533);
    }
}
