namespace "default" {
  capabilities = ["read-job", "submit-job", "alloc-exec", "alloc-node-exec"]
}

node {
  policy = "read"
}
