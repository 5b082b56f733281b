; Few jumps are left of a tree of tests, or of a short switch.
; targets: interp bpf bpf/v1
; run: @classify(3) -> 3
; run: @classify(15) -> 12
; run: @classify(25) -> 8
; run: @classify(55) -> 24
; run: @classify(99) -> 26
; run: @width(4) -> 30
; run: @width(3) -> 0
; bpf @classify: 11 "goto"
; bpf @width: 4 "if"

define i32 @same(i32 %x) noinline {
  ret i32 %x
}

define i32 @classify(i32 %given) {
entry:
  %x = call i32 @same(i32 %given)
  %is_small = icmp ult i32 %x, 10
  br i1 %is_small, label %done, label %t
t:
  %t.low = icmp ult i32 %x, 50
  br i1 %t.low, label %tl, label %tr
tl:
  %tl.low = icmp ult i32 %x, 30
  br i1 %tl.low, label %tll, label %tlr
tll:
  %tll.low = icmp ult i32 %x, 20
  %tll.class = select i1 %tll.low, i32 11, i32 7
  br label %join
tlr:
  %tlr.low = icmp ult i32 %x, 40
  %tlr.class = select i1 %tlr.low, i32 17, i32 13
  br label %join
tr:
  %tr.low = icmp ult i32 %x, 70
  br i1 %tr.low, label %trl, label %trr
trl:
  %trl.low = icmp ult i32 %x, 60
  %trl.class = select i1 %trl.low, i32 23, i32 19
  br label %join
trr:
  %trr.low = icmp ult i32 %x, 80
  %trr.class = select i1 %trr.low, i32 29, i32 25
  br label %join
join:
  %class = phi i32 [ %tll.class, %tll ], [ %tlr.class, %tlr ], [ %trl.class, %trl ], [ %trr.class, %trr ]
  %next = add i32 %class, 1
  br label %done
done:
  %result = phi i32 [ %x, %entry ], [ %next, %join ]
  ret i32 %result
}

define i32 @width(i32 %size) {
entry:
  switch i32 %size, label %done [ i32 1, label %one
                                  i32 2, label %two
                                  i32 4, label %four
                                  i32 8, label %eight ]
one:
  br label %done
two:
  br label %done
four:
  br label %done
eight:
  br label %done
done:
  %result = phi i32 [ 0, %entry ], [ 10, %one ], [ 20, %two ], [ 30, %four ], [ 40, %eight ]
  ret i32 %result
}
