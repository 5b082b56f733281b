//! Inputs that need no other tool: everyday functions, and the shapes on which compilers tend to go quadratic.

type Shape = fn(usize) -> String;

pub const SHAPES: [(&str, Shape); 8] = [
    ("stores", stores),
    ("copies", copies),
    ("one expression", expression),
    ("live values", live_values),
    ("branches", branches),
    ("switch", switch),
    ("loops", loops),
    ("safepoints", safepoints),
];

/// Many copies of a look-up in a hash table.
pub fn everyday(functions: usize) -> String {
    let declarations = "declare i32 @memcmp(ptr, ptr, i64)\ndeclare ptr @malloc(i64)\n\
                        declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)\n";
    each(functions, |n| include_str!("everyday.ll").replace("NUMBER", &n.to_string())) + declarations
}

fn each(steps: usize, line: impl Fn(usize) -> String) -> String {
    (0..steps).map(|n| line(n) + "\n").collect()
}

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
