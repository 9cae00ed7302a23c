/// Translation is mostly small allocations. docs/performance.md compares the allocators.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    ursa::main()
}
