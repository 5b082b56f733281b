//! The time from an empty builder to a callable small function, in chainsel's JIT and in `cranelift-jit`.
//!
//! Both build the same loop, which sums the squares of the positive numbers in an array. Each keeps one JIT and its
//! buffers for all functions, as an embedder would. Cranelift's verifier is off; chainsel's builder always verifies.

use std::time::{Duration, Instant};

use chainsel::ir::{Signature, Type};
use chainsel::{Jit, OptLevel, Options};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{AbiParam, InstBuilder, MemFlagsData, types::I64};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::{Linkage, Module, default_libcall_names};

const FUNCTIONS: usize = 2000;

/// Takes an array's address and length.
type Sum = unsafe extern "C" fn(*const i64, i64) -> i64;

fn main() {
    for (name, level, setting) in [("-O0", OptLevel::None, "none"), ("-O2", OptLevel::Speed, "speed")] {
        let (mut ours, mut theirs) = (with_chainsel(level), with_cranelift(setting));
        // Taking turns gives both the same share of whatever else the machine is doing.
        let turn = |number| (time(&mut ours, number), time(&mut theirs, number));
        let times: (Vec<_>, Vec<_>) = (0..FUNCTIONS).map(turn).unzip();
        let (ours, theirs) = (median(times.0), median(times.1));
        let ratio = theirs.div_duration_f64(ours);
        println!("{name}: chainsel {ours:.1?}, Cranelift at `{setting}` {theirs:.1?}: {ratio:.2} times as fast");
    }
}

fn median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times[times.len() / 2]
}

fn time(compile: &mut impl FnMut(&str) -> *const u8, number: usize) -> Duration {
    let (name, start) = (format!("sum{number}"), Instant::now());
    let address = compile(&name);
    let time = start.elapsed();
    // SAFETY: both builders make a function of this type, which reads only the array.
    assert_eq!(unsafe { std::mem::transmute::<*const u8, Sum>(address)([3, -5, 4].as_ptr(), 3) }, 25);
    time
}

fn with_chainsel(level: OptLevel) -> impl FnMut(&str) -> *const u8 {
    let jit = Jit::new(&Options::new().level(level)).unwrap();
    move |name| {
        let mut module = chainsel::Module::new();
        let function = module.declare_function(name, &Signature::new(&[Type::PTR, Type::I64], &[Type::I64])).unwrap();
        let mut b = module.define(function).unwrap();
        let [test, body, add, done] = [(); 4].map(|()| b.block());
        let (index, sum) = (b.variable(Type::I64), b.variable(Type::I64));
        let (array, length, zero) = (b.param(0), b.param(1), b.int(Type::I64, 0));
        b.set(index, zero);
        b.set(sum, zero);
        b.jump(test);

        b.switch_to(test);
        let at = b.get(index);
        let more = b.slt(at, length);
        b.branch(more, body, done);

        b.switch_to(body);
        let offset = b.shl(at, 3);
        let address = b.offset(array, offset);
        let element = b.load(Type::I64, address);
        let next = b.add(at, 1);
        b.set(index, next);
        let positive = b.sgt(element, 0);
        b.branch(positive, add, test);

        b.switch_to(add);
        let (so_far, square) = (b.get(sum), b.mul(element, element));
        let total = b.add(so_far, square);
        b.set(sum, total);
        b.jump(test);

        b.switch_to(done);
        let total = b.get(sum);
        b.ret(&[total]);
        b.finish().unwrap();
        jit.add(module).unwrap();
        jit.address(name).unwrap()
    }
}

fn with_cranelift(level: &str) -> impl FnMut(&str) -> *const u8 {
    let flags = [("opt_level", level), ("enable_verifier", "false")];
    let mut jit = JITModule::new(JITBuilder::with_flags(&flags, default_libcall_names()).unwrap());
    let (mut context, mut buffers) = (jit.make_context(), FunctionBuilderContext::new());
    move |name| {
        context.func.signature.params.extend([AbiParam::new(I64); 2]);
        context.func.signature.returns.push(AbiParam::new(I64));
        let function = jit.declare_function(name, Linkage::Export, &context.func.signature).unwrap();
        let mut b = FunctionBuilder::new(&mut context.func, &mut buffers);
        let [entry, test, body, add, done] = [(); 5].map(|()| b.create_block());
        let (index, sum) = (b.declare_var(I64), b.declare_var(I64));
        b.append_block_params_for_function_params(entry);
        b.switch_to_block(entry);
        let (array, length, zero) = (b.block_params(entry)[0], b.block_params(entry)[1], b.ins().iconst(I64, 0));
        let (one, three) = (b.ins().iconst(I64, 1), b.ins().iconst(I64, 3));
        b.def_var(index, zero);
        b.def_var(sum, zero);
        b.ins().jump(test, &[]);

        b.switch_to_block(test);
        let at = b.use_var(index);
        let more = b.ins().icmp(IntCC::SignedLessThan, at, length);
        b.ins().brif(more, body, &[], done, &[]);

        b.switch_to_block(body);
        let offset = b.ins().ishl(at, three);
        let address = b.ins().iadd(array, offset);
        let element = b.ins().load(I64, MemFlagsData::trusted(), address, 0);
        let next = b.ins().iadd(at, one);
        b.def_var(index, next);
        let positive = b.ins().icmp(IntCC::SignedGreaterThan, element, zero);
        b.ins().brif(positive, add, &[], test, &[]);

        b.switch_to_block(add);
        let (so_far, square) = (b.use_var(sum), b.ins().imul(element, element));
        let total = b.ins().iadd(so_far, square);
        b.def_var(sum, total);
        b.ins().jump(test, &[]);

        b.switch_to_block(done);
        let total = b.use_var(sum);
        b.ins().return_(&[total]);
        b.seal_all_blocks();
        b.finalize(jit.target_config());
        jit.define_function(function, &mut context).unwrap();
        jit.clear_context(&mut context);
        jit.finalize_definitions().unwrap();
        jit.get_finalized_function(function)
    }
}
