//! Functions that are too large for a budget are still compiled right, and the report says what was cut short.

use std::fmt::Write;

use chainsel::{Interpreter, Jit, Module, OptLevel, Options};

/// Values of each origin, which are all live across a loop of many branches.
fn long_lives(steps: usize) -> String {
    let mut makes = String::new();
    let mut branches = String::new();
    for n in 0..steps {
        writeln!(
            makes,
            "%result{n} = invoke i64 @mix(i64 %x, i64 {n}) to label %made{n} unwind label %pad
             made{n}:
             %narrow{n} = trunc i64 %result{n} to i16
             %float{n} = sitofp i16 %narrow{n} to double"
        )
        .unwrap();
        writeln!(
            branches,
            "%odd{n} = trunc i64 %sum{n} to i1
             br i1 %odd{n}, label %then{n}, label %else{n}
             then{n}:
             %called{n} = call i64 @mix(i64 %sum{n}, i64 %result{n})
             br label %join{n}
             else{n}:
             %bits{n} = bitcast double %float{n} to i64
             %wide{n} = sext i16 %narrow{n} to i64
             %both{n} = xor i64 %bits{n}, %wide{n}
             %added{n} = add i64 %both{n}, %sum{n}
             br label %join{n}
             join{n}:
             %sum{next} = phi i64 [ %called{n}, %then{n} ], [ %added{n}, %else{n} ]",
            next = n + 1
        )
        .unwrap();
    }
    format!(
        "define i64 @mix(i64 %a, i64 %b) noinline {{
           %product = mul i64 %a, 6364136223846793005
           %high = lshr i64 %product, 7
           %mixed = add i64 %high, %b
           ret i64 %mixed
         }}
         define i32 @personality() {{
           ret i32 0
         }}
         define i64 @f(i64 %x) personality ptr @personality {{
           {makes} br label %before
         before:
           br label %loop
         loop:
           %round = phi i64 [ 0, %before ], [ %next, %join{last} ]
           %sum0 = phi i64 [ %x, %before ], [ %sum{steps}, %join{last} ]
           {branches} %next = add i64 %round, 1
           %again = icmp ult i64 %next, 3
           br i1 %again, label %loop, label %done
         done:
           ret i64 %sum{steps}
         pad:
           %exception = landingpad {{ ptr, i32 }} cleanup
           unreachable
         }}",
        last = steps - 1
    )
}

#[test]
fn values_that_stay_on_the_stack_keep_their_contents() {
    for (steps, is_too_large) in [(30, false), (400, true)] {
        let module = Module::parse(long_lives(steps)).unwrap();
        for level in [OptLevel::None, OptLevel::Speed] {
            let jit = Jit::new(&Options::new().level(level)).unwrap();
            let unit = jit.add(module.clone()).unwrap();
            let spent: Vec<_> = unit.report().spent_budgets().collect();
            // The allocator of `-O0` is linear without a budget.
            assert_eq!(
                spent,
                if is_too_large && level == OptLevel::Speed { &[("keeping values in registers", 1)][..] } else { &[] }
            );
            let compiled: unsafe extern "C" fn(u64) -> u64 = jit.function("f").unwrap();
            for x in [2, 0x1234_5678_9abc_def1] {
                // SAFETY: the function only computes.
                assert_eq!([unsafe { compiled(x) }], *Interpreter::new(&module).unwrap().call("f", &[x]).unwrap());
            }
        }
    }
}

/// In a function this long, one run of the combiner passes over what the last has seen.
#[test]
fn a_load_gets_its_value_once_the_call_before_it_has_gone() {
    let text = format!(
        "define i32 @f(ptr %p) {{
           {}
           br label %count
         count:
           %i = phi i32 [ 0, %0 ], [ %next, %count ]
           %sum = phi i32 [ 0, %0 ], [ %more, %count ]
           %more = add i32 %sum, %i
           %next = add i32 %i, 1
           %again = icmp ult i32 %next, 3
           br i1 %again, label %count, label %counted
         counted:
           store i32 5, ptr %p
           br label %test
         test:
           %k = phi i32 [ %more, %counted ], [ %after, %never ]
           %after = add i32 %k, 1
           %is_short = icmp slt i32 %k, 3
           br i1 %is_short, label %never, label %done
         never:
           call void @other()
           br label %test
         done:
           %five = load i32, ptr %p
           ret i32 %five
         }}
         declare void @other()",
        "call void @other()\n".repeat(150)
    );
    let simplified = Module::parse(text).unwrap().emit_llvm(&Options::new(), Some("simplify")).unwrap().contents;
    assert!(simplified.contains("ret i32 5"), "{simplified}");
}

#[test]
fn a_long_row_of_temporaries_shares_one_place() {
    let slots: String = (0..2000).map(|n| format!("%slot{n} = alloca i64\n")).collect();
    let life = |n| {
        format!(
            "call void @llvm.lifetime.start.p0(ptr %slot{n})
             store volatile i64 {n}, ptr %slot{n}
             call void @llvm.lifetime.end.p0(ptr %slot{n})\n"
        )
    };
    let lives: String = (0..2000).map(life).collect();
    let text = format!(
        "target triple = \"bpfel\"
         declare void @llvm.lifetime.start.p0(ptr)
         declare void @llvm.lifetime.end.p0(ptr)
         define void @f() {{\n{slots}{lives}ret void\n}}"
    );
    let assembly = Module::parse(text).unwrap().emit_assembly(&Options::new()).unwrap().contents;
    assert_eq!(assembly.matches("(r10 - 8)").count(), 2000);
}
