; aarch64: error "sign-return-address-key"
define void @f() "sign-return-address"="all" "sign-return-address-key"="b_key" {
  ret void
}
