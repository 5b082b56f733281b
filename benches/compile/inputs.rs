//! An input that needs no other tool: everyday functions.

/// Many copies of a look-up in a hash table.
pub fn everyday(functions: usize) -> String {
    let declarations = "declare i32 @memcmp(ptr, ptr, i64)\ndeclare ptr @malloc(i64)\n\
                        declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)\n";
    each(functions, |n| include_str!("everyday.ll").replace("NUMBER", &n.to_string())) + declarations
}

pub fn each(steps: usize, line: impl Fn(usize) -> String) -> String {
    (0..steps).map(|n| line(n) + "\n").collect()
}
