//! The shapes on which compilers tend to go quadratic.

use crate::inputs::each;

type Shape = fn(usize) -> String;

pub const SHAPES: &[(&str, Shape)] = &[
    ("stores", stores),
    ("copies", copies),
    ("one expression", expression),
    ("live values", live_values),
    ("branches", branches),
    ("switch", switch),
    ("loops", loops),
    ("array loops", array_loops),
    ("safepoints", safepoints),
    ("long lives", long_lives),
    ("all of", all_of),
    ("selects", selects),
    ("phis", phis),
    ("nest", nest),
    ("scoped variables", scoped_variables),
    ("ladder", ladder),
    ("temporaries", temporaries),
    ("destructors", destructors),
    ("catch types", catch_types),
    ("float constants", float_constants),
    ("sections", sections),
];

/// The body starts with the value `%v0`, and ends with `%v{last}`.
fn function(last: usize, body: String) -> String {
    format!("declare i64 @other(i64)\ndefine i64 @f(ptr %p, ptr %q, i64 %v0) {{\nentry:\n{body}ret i64 %v{last}\n}}\n")
}

fn stores(steps: usize) -> String {
    let store = |n| format!("%a{n} = getelementptr i16, ptr %p, i64 {n}\nstore i16 {}, ptr %a{n}", n % 251);
    function(0, each(steps, store))
}

fn copies(steps: usize) -> String {
    let copy = |n| {
        format!(
            "%a{n} = getelementptr i32, ptr %q, i64 {}\n%x{n} = load i32, ptr %a{n}\n\
             %b{n} = getelementptr i32, ptr %p, i64 {n}\nstore i32 %x{n}, ptr %b{n}",
            n * 7 % steps
        )
    };
    function(0, each(steps, copy))
}

fn expression(steps: usize) -> String {
    function(steps, each(steps, |n| format!("%v{} = {} i64 %v{n}, %v{}", n + 1, ["add", "mul", "xor"][n % 3], n / 2)))
}

fn live_values(steps: usize) -> String {
    let calls = each(steps, |n| format!("%x{n} = call i64 @other(i64 {n})"));
    function(steps, calls + &each(steps, |n| format!("%v{} = sub i64 %x{n}, %v{n}", n + 1)))
}

fn branches(steps: usize) -> String {
    let diamond = |n| {
        format!(
            "br label %test{n}\ntest{n}:\n%c{n} = icmp ult i64 %v{n}, {n}\nbr i1 %c{n}, label %call{n}, label %join{n}\n\
             call{n}:\n%x{n} = call i64 @other(i64 %v{n})\nbr label %join{n}\n\
             join{n}:\n%v{} = phi i64 [ %v{n}, %test{n} ], [ %x{n}, %call{n} ]",
            n + 1
        )
    };
    function(steps, each(steps, diamond))
}

fn switch(steps: usize) -> String {
    let cases = each(steps, |n| format!("i64 {}, label %case{n}", n * n));
    let arms = each(steps, |n| format!("case{n}:\n%x{n} = call i64 @other(i64 {n})\nbr label %join"));
    let sources = each(steps, |n| format!(", [ %x{n}, %case{n} ]"));
    function(1, format!("switch i64 %v0, label %join [\n{cases}]\n{arms}join:\n%v1 = phi i64 [ 0, %entry ]{sources}"))
}

fn loops(steps: usize) -> String {
    let search = |n| {
        format!(
            "br label %before{n}\nbefore{n}:\nbr label %loop{n}\n\
             loop{n}:\n%i{n} = phi i64 [ %v{n}, %before{n} ], [ %v{next}, %loop{n} ]\n%v{next} = add i64 %i{n}, 1\n\
             %a{n} = getelementptr i8, ptr %p, i64 %i{n}\n%x{n} = load i8, ptr %a{n}\n%c{n} = icmp eq i8 %x{n}, 0\n\
             br i1 %c{n}, label %after{n}, label %loop{n}\nafter{n}:",
            next = n + 1
        )
    };
    function(steps, each(steps, search))
}

/// A walk along a list with a call at each node, across which the head and one node stay alive.
/// Loops that every loop pass has work on, and whose checks all lead to one block.
fn array_loops(steps: usize) -> String {
    let count = steps / 5;
    let one = |n| {
        format!(
            "br label %top{n}\ntop{n}:\n%i{n} = phi i32 [ 0, %{} ], [ %j{n}, %body{n} ]\n\
             %w{n} = sext i32 %i{n} to i64\n%c{n} = icmp slt i64 %w{n}, %v{n}\nbr i1 %c{n}, label %check{n}, label %end{n}\n\
             check{n}:\n%l{n} = load i64, ptr %p\n%k{n} = icmp ult i64 %w{n}, %l{n}\nbr i1 %k{n}, label %body{n}, label %trap\n\
             body{n}:\n%h{n} = getelementptr i8, ptr %p, i64 8\n%d{n} = load ptr, ptr %h{n}\n\
             %a{n} = getelementptr [3 x i64], ptr %d{n}, i64 %w{n}\n%x{n} = load i64, ptr %a{n}\n\
             %o{n} = load i64, ptr %total\n%s{n} = add i64 %o{n}, %x{n}\nstore i64 %s{n}, ptr %total\n\
             %j{n} = add nsw i32 %i{n}, 1\nbr label %top{n}\nend{n}:\n%v{} = load i64, ptr %total",
            if n == 0 { "entry".to_owned() } else { format!("end{}", n - 1) },
            n + 1
        )
    };
    format!(
        "define i64 @f(ptr %p, ptr noalias %total, i64 %v0) {{\nentry:\n{}ret i64 %v{count}\n\
         trap:\ncall void @llvm.trap()\nunreachable\n}}\ndeclare void @llvm.trap()\n",
        each(count, one)
    )
}

fn safepoints(steps: usize) -> String {
    let step = |n| {
        format!(
            "%a{n} = getelementptr i8, ptr addrspace(1) %r{n}, i64 8\ncall void @poll()\n\
             %r{} = load ptr addrspace(1), ptr addrspace(1) %a{n}\nstore i64 {n}, ptr addrspace(1) %r0",
            n + 1
        )
    };
    let head = "declare void @poll()\ndefine ptr addrspace(1) @f(ptr addrspace(1) %r0) gc \"statepoint-example\"";
    format!("{head} {{\n{}ret ptr addrspace(1) %r{steps}\n}}\n", each(steps, step))
}

/// Results that are all needed at the end, with a way out after each call.
fn long_lives(steps: usize) -> String {
    let call = |n| {
        format!(
            "%x{n} = call i64 @other(i64 {n})\n%c{n} = icmp slt i64 %x{n}, 0\n\
             br i1 %c{n}, label %fail{n}, label %next{n}\nfail{n}:\nret i64 {n}\nnext{n}:"
        )
    };
    function(steps, each(steps, call) + &each(steps, |n| format!("%v{} = xor i64 %v{n}, %x{n}", n + 1)))
}

/// One branch on very many tests, which becomes a branch for each.
fn all_of(steps: usize) -> String {
    let test = |n| {
        format!("%x{n} = load volatile i32, ptr %q\n%t{n} = icmp ne i32 %x{n}, {n}\n%c{} = and i1 %t{n}, %c{n}", n + 1)
    };
    let tests = each(steps, test);
    function(
        0,
        format!("%c0 = icmp ne ptr %p, %q\n{tests}br i1 %c{steps}, label %yes, label %no\nno:\nret i64 0\nyes:\n"),
    )
}

fn selects(steps: usize) -> String {
    let choice = |n| format!("%c{n} = icmp eq i64 %v0, {n}\n%v{} = select i1 %c{n}, i64 {}, i64 %v{n}", n + 1, n * n);
    function(steps, each(steps, choice))
}

/// A loop that shifts very many variables along.
fn phis(steps: usize) -> String {
    let phis = each(steps, |n| format!("%x{} = phi i64 [ {n}, %entry ], [ %x{n}, %loop ]", n + 1));
    let test = "%c = icmp eq i64 %x0, 0\nbr i1 %c, label %done, label %loop\ndone:";
    function(0, format!("br label %loop\nloop:\n{phis}%x0 = call i64 @other(i64 %x{steps})\n{test}\n"))
}

/// Loops within loops, each with its counter in a slot.
fn nest(steps: usize) -> String {
    let depth = steps / 5;
    let open = |n| format!("store i64 %v0, ptr %s{n}\nbr label %loop{n}\nloop{n}:");
    let close = |from_inside| {
        let n = depth - 1 - from_inside;
        format!(
            "%i{n} = load i64, ptr %s{n}\n%j{n} = call i64 @other(i64 %i{n})\nstore i64 %j{n}, ptr %s{n}\n\
             %c{n} = icmp eq i64 %j{n}, 0\nbr i1 %c{n}, label %after{n}, label %loop{n}\nafter{n}:"
        )
    };
    function(0, each(depth, |n| format!("%s{n} = alloca i64")) + &each(depth, open) + &each(depth, close))
}

/// Conditions within conditions, each with a variable that is read when the inner ones are done.
fn scoped_variables(steps: usize) -> String {
    let open = |n| {
        format!(
            "%x{n} = call i64 @other(i64 {n})\nstore i64 %x{n}, ptr %s{n}\n%c{n} = icmp eq i64 %x{n}, 0\n\
             br i1 %c{n}, label %after{n}, label %then{n}\nthen{n}:"
        )
    };
    let close = |from_inside| {
        let n = steps - 1 - from_inside;
        format!("%y{n} = load i64, ptr %s{n}\nstore volatile i64 %y{n}, ptr %p\nbr label %after{n}\nafter{n}:")
    };
    function(0, each(steps, |n| format!("%s{n} = alloca i64")) + &each(steps, open) + &each(steps, close))
}

/// Blocks that lead to both their neighbours, and are entered at either end: no cycle is a natural loop.
fn ladder(steps: usize) -> String {
    let rung = |n: usize| {
        let below = n.saturating_sub(1);
        let above = n + 1;
        format!("%c{n} = load volatile i1, ptr %p\nbr i1 %c{n}, label %rung{below}, label %rung{above}\nrung{above}:")
    };
    let rungs = each(steps, rung);
    function(0, format!("%c = icmp eq ptr %p, %q\nbr i1 %c, label %rung0, label %rung{}\nrung0:\n{rungs}", steps - 1))
}

/// Slots that are never live together.
fn temporaries(steps: usize) -> String {
    let life = |n| {
        format!(
            "call void @llvm.lifetime.start.p0(ptr %s{n})\nstore volatile ptr %s{n}, ptr %p\n\
             call void @llvm.lifetime.end.p0(ptr %s{n})"
        )
    };
    let markers = "declare void @llvm.lifetime.start.p0(ptr)\ndeclare void @llvm.lifetime.end.p0(ptr)\n";
    function(0, each(steps, |n| format!("%s{n} = alloca [3 x i64]")) + &each(steps, life)) + markers
}

fn with_personality(function: String) -> String {
    function.replacen(" {\n", " personality ptr @personality {\n", 1) + "declare i32 @personality(...)\n"
}

/// Each call makes an object, and unwinding destroys all that were made so far.
fn destructors(steps: usize) -> String {
    let step = |n: usize| {
        let undo = n
            .checked_sub(1)
            .map_or("ret i64 0".into(), |last| format!("call i64 @other(i64 %x{last})\nbr label %undo{last}"));
        format!(
            "%x{n} = invoke i64 @other(i64 {n}) to label %made{n} unwind label %pad{n}\n\
             pad{n}:\n%e{n} = landingpad {{ ptr, i32 }} cleanup\nbr label %undo{n}\nundo{n}:\n{undo}\nmade{n}:"
        )
    };
    with_personality(function(0, each(steps, step)))
}

/// Many calls that unwind to one pad with many clauses.
fn catch_types(steps: usize) -> String {
    let calls = each(steps, |n| format!("invoke i64 @other(i64 {n}) to label %next{n} unwind label %pad\nnext{n}:"));
    let clauses = each(steps, |n| format!("catch ptr @type{n}"));
    let body = format!("{calls}ret i64 0\npad:\n%e = landingpad {{ ptr, i32 }}\n{clauses}");
    with_personality(function(0, body)) + &each(steps, |n| format!("@type{n} = external constant ptr"))
}

/// Numbers whose bits differ only near the top, which a weak hash cannot tell apart.
fn float_constants(steps: usize) -> String {
    let sums = each(steps, |n| format!("%x{} = fadd double %x{n}, {n}.5", n + 1));
    function(0, format!("%x0 = load double, ptr %p\n{sums}store double %x{steps}, ptr %p\n"))
}

fn sections(steps: usize) -> String {
    each(steps, |n| {
        format!(
            "@data{n} = global ptr @code{n}, section \".data.{n}\"\n\
             define ptr @code{n}() section \".text.{n}\" {{\nret ptr @data{n}\n}}"
        )
    })
}
