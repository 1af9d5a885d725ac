fn main() {
    println!("cargo:rerun-if-changed=c");
    let mut build = cc::Build::new();
    build.files(["c/filters.c", "c/rows.c"]).warnings_into_errors(true);
    gprof_build::instrument(&mut build).compile("filters");
}
