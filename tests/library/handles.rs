//! What the builder says to another's handles, and to numbers that do not fit.

use chainsel::builder::{Builder, Call, Data, Destination, Variable};
use chainsel::ir::{Block, Signature, Type, Value};
use chainsel::{Module, Result};

/// Builds `void f(i32)`. `make` gets the parameter, and may end the block.
fn build(make: impl FnOnce(&mut Builder, Value)) -> Result<Module> {
    let mut module = Module::new();
    let f = module.declare_function("f", &Signature::new(&[Type::I32], &[]))?;
    let mut b = module.define(f)?;
    let x = b.param(0);
    make(&mut b, x);
    if !b.is_terminated() {
        b.ret(&[]);
    }
    b.finish().map(|()| module)
}

fn complaint(make: impl FnOnce(&mut Builder, Value)) -> String {
    build(make).map_or_else(|error| error.message().to_owned(), |_| "accepted".to_owned())
}

fn exit(b: &mut Builder) -> Block {
    let current = b.current_block();
    let exit = b.block();
    b.switch_to(exit);
    b.ret(&[]);
    b.switch_to(current);
    exit
}

#[test]
fn no_later_function_takes_a_handle_of_an_earlier_one() {
    let handles = |b: &mut Builder, x| (x, exit(b), b.variable(Type::I32));
    let mut first: Option<(Value, Block, Variable)> = None;
    build(|b, x| first = Some(handles(b, x))).unwrap();
    let (value, block, variable) = first.unwrap();
    for round in 0..20_000 {
        let message = complaint(|b, x| {
            let own = handles(b, x);
            assert!(own.0 != value && own.1 != block && own.2 != variable);
            match round % 3 {
                0 => _ = b.add(x, value),
                1 => b.jump(block),
                _ => b.set(variable, x),
            }
        });
        assert!(message.contains("of this function"), "round {round}: {message}");
    }
}

#[test]
fn builders_that_take_turns_keep_their_values_apart() {
    let mut modules = [Module::new(), Module::new()];
    let mut builders = modules.each_mut().map(|module| {
        let f = module.declare_function("f", &Signature::new(&[], &[])).unwrap();
        module.define(f).unwrap()
    });
    let values: Vec<_> = (0..5000).map(|number| builders.each_mut().map(|b| b.int(Type::I32, number))).collect();
    for [own, foreign] in values {
        assert_eq!([own, foreign].map(|value| builders[0].type_of(value)), [Type::I32, Type::VOID]);
        assert_eq!([own, foreign].map(|value| builders[1].type_of(value)), [Type::VOID, Type::I32]);
    }
}

#[test]
fn a_symbol_is_known_to_its_module_and_to_later_clones() {
    let read = || Module::parse("@x = global i8 0").unwrap();
    let mut module = read();
    let shared = module.lookup("x").unwrap();
    assert!(read().declaration(shared).is_err());

    let mut clone = module.clone();
    let own = module.declare_data("y").unwrap();
    let clones = clone.declare_data("y").unwrap();
    assert!(clone.declaration(shared).is_ok() && clone.declaration(clones).is_ok());
    assert!(clone.declaration(own).is_err() && module.declaration(clones).is_err());
    assert!(module.define_data("z", Data::zeroed(8).address(0, clones, 0)).is_err());

    let twin = build(|b, _| b.unreachable()).unwrap();
    let foreign = twin.lookup("f").unwrap();
    assert!(complaint(|b, x| _ = b.call(foreign, &[x])).contains("no symbol of this module"));
    let replace = |b: &mut Builder, _| *b.module() = Module::parse("declare void @f(i32)").unwrap();
    assert_eq!(complaint(replace), "the module was replaced");
}

#[test]
fn an_intrinsic_that_is_an_operation_checks_its_bundles_too() {
    let mut foreign = None;
    build(|_, x| foreign = Some(x)).unwrap();
    let call = Call::intrinsic("llvm.ctpop.i32", &[Type::I32]).deopt(&[foreign.unwrap()]);
    assert!(complaint(|b, x| _ = b.call_with(call, &[x])).contains("no value of this function"));
}

#[test]
fn an_integer_fits_as_signed_or_as_unsigned() {
    for bits in [1, 3, 8, 32, 64, 65, 126] {
        let scalar = Type::integer(bits).unwrap();
        let least = -(1i128 << (bits - 1));
        let most = (1i128 << bits) - 1;
        for ty in [scalar, Type::vector(scalar, 3).unwrap()] {
            let fits = [least - 1, least, most, most + 1].map(|number| build(|b, _| _ = b.int(ty, number)).is_ok());
            assert_eq!(fits, [false, true, true, false], "{ty}");
        }
    }
    build(|b, _| _ = [i128::MIN, i128::MAX].map(|number| b.int(Type::I128, number))).unwrap();
}

#[test]
fn a_float_may_be_rounded_but_not_lost() {
    let fits = |ty, number| build(|b, _| _ = b.float(ty, number)).is_ok();
    for (ty, large, small) in [(Type::F16, 65504.0, 6e-8), (Type::BF16, 3e38, 1e-40), (Type::F32, 3.4e38, 1.4e-45)] {
        assert!([0.1, -0.0, large, -small, f64::NAN, f64::NEG_INFINITY].iter().all(|&number| fits(ty, number)), "{ty}");
        assert!([2.0 * large, -2.0 * large, small / 4.0].iter().all(|&number| !fits(ty, number)), "{ty}");
    }
    for ty in [Type::F64, Type::F80, Type::F128] {
        assert!(fits(ty, f64::MAX) && fits(ty, 5e-324), "{ty}");
    }
}

#[test]
fn every_method_that_takes_a_number_checks_it() {
    type Misuse = fn(&mut Builder, Value);
    let cases: [(&str, Misuse); 11] = [
        ("ult", |b, x| _ = b.ult(x, 1i64 << 32)),
        ("add", |b, x| _ = b.add(x, i64::from(i32::MIN) - 1)),
        ("select", |b, x| {
            let condition = b.eq(x, 0);
            b.select(condition, x, u64::MAX);
        }),
        ("set", |b, _| {
            let flag = b.variable(Type::I1);
            b.set(flag, 2);
        }),
        ("memset", |b, _| {
            let slot = b.slot(8, 8);
            b.memset(slot, 256, 8, 1);
        }),
        ("fmul", |b, x| {
            let float = b.sitofp(Type::F32, x);
            b.fmul(float, 1e39);
        }),
        ("vector", |b, _| _ = b.vector(Type::I8, &[1, 300])),
        ("vector", |b, _| _ = b.vector(Type::F16, &[1.0, 1e5])),
        ("constant", |b, _| _ = b.constant(Type::integer(12).unwrap(), &[0, 0x10])),
        ("switch", |b, x| {
            let exit = exit(b);
            b.switch(x, &[(1 << 32, exit)], exit);
        }),
        ("switch", |b, x| {
            let exit = exit(b);
            b.switch_with(x, &[(i64::MIN, Destination::new(exit, &[]))], exit);
        }),
    ];
    for (method, misuse) in cases {
        let message = complaint(misuse);
        assert!(message.starts_with(&format!("`{method}`")) && message.contains("not fit"), "{method}: {message}");
    }
    let mut module = Module::new();
    let x = module.declare_data("x").unwrap();
    assert!(module.define_data("x", Data::zeroed(4).distance(0, x, x, 1 << 32)).is_err());
    assert!(module.define_data("x", Data::zeroed(8).distance64(0, x, x, 1 << 32)).is_ok());
}
