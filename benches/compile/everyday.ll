define ptr @intern.NUMBER(ptr %table, ptr %key, i64 %length) {
entry:
  %empty = icmp eq i64 %length, 0
  br i1 %empty, label %hashed, label %mix
mix:
  %i = phi i64 [ 0, %entry ], [ %next, %mix ]
  %hash = phi i32 [ NUMBER, %entry ], [ %mixed, %mix ]
  %at = getelementptr inbounds i8, ptr %key, i64 %i
  %byte = load i8, ptr %at, align 1
  %wide = zext i8 %byte to i32
  %scaled = mul i32 %hash, 31
  %mixed = xor i32 %scaled, %wide
  %next = add nuw i64 %i, 1
  %done = icmp eq i64 %next, %length
  br i1 %done, label %hashed, label %mix
hashed:
  %sum = phi i32 [ NUMBER, %entry ], [ %mixed, %mix ]
  %mask.at = getelementptr inbounds i8, ptr %table, i64 8
  %mask = load i32, ptr %mask.at, align 8
  %bucket = and i32 %mask, %sum
  %index = zext i32 %bucket to i64
  %buckets = load ptr, ptr %table, align 8
  %head = getelementptr inbounds ptr, ptr %buckets, i64 %index
  br label %walk
walk:
  %link = phi ptr [ %head, %hashed ], [ %node, %check ], [ %node, %compare ]
  %node = load ptr, ptr %link, align 8
  %end = icmp eq ptr %node, null
  br i1 %end, label %insert, label %check
check:
  %stored.at = getelementptr inbounds i8, ptr %node, i64 8
  %stored = load i32, ptr %stored.at, align 8
  %same = icmp eq i32 %stored, %sum
  br i1 %same, label %compare, label %walk
compare:
  %text = getelementptr inbounds i8, ptr %node, i64 16
  %order = call i32 @memcmp(ptr %text, ptr %key, i64 %length)
  %equal = icmp eq i32 %order, 0
  br i1 %equal, label %exit, label %walk
insert:
  %size = add i64 %length, 17
  %new = call ptr @malloc(i64 %size)
  %failed = icmp eq ptr %new, null
  br i1 %failed, label %exit, label %fill
fill:
  %first = load ptr, ptr %head, align 8
  store ptr %first, ptr %new, align 8
  %sum.at = getelementptr inbounds i8, ptr %new, i64 8
  store i32 %sum, ptr %sum.at, align 8
  %kind.at = getelementptr inbounds i8, ptr %new, i64 12
  store i16 4, ptr %kind.at, align 4
  %flags.at = getelementptr inbounds i8, ptr %new, i64 14
  %long = icmp ugt i64 %length, 40
  %flags = select i1 %long, i16 3, i16 0
  store i16 %flags, ptr %flags.at, align 2
  %copy = getelementptr inbounds i8, ptr %new, i64 16
  call void @llvm.memcpy.p0.p0.i64(ptr %copy, ptr %key, i64 %length, i1 false)
  store ptr %new, ptr %head, align 8
  %count.at = getelementptr inbounds i8, ptr %table, i64 12
  %count = load i32, ptr %count.at, align 4
  %more = add nsw i32 %count, 1
  store i32 %more, ptr %count.at, align 4
  br label %exit
exit:
  %result = phi ptr [ %node, %compare ], [ null, %insert ], [ %new, %fill ]
  ret ptr %result
}
