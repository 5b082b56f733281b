//! `--emit dot` and `--emit html`.

use std::process::Command;

use crate::command::Folder;

const HOSTILE: &str = "</title><script>document.title='owned'</script>\"\\N&lt;";

/// The two stores merge, and the load passes them.
fn folder() -> Folder {
    let name = HOSTILE.replace('\\', "\\5C").replace('"', "\\22");
    let text = format!(
        "define i32 @\"{name}\"(ptr %p, i32 %x) {{
          %second = getelementptr i8, ptr %p, i64 1
          %far = getelementptr i8, ptr %p, i64 8
          store i8 1, ptr %p
          store i8 2, ptr %second
          %y = load i32, ptr %far
          %z = xor i32 %y, %x
          store i32 %z, ptr %far
          %again = call i32 @\"{name}\"(ptr %p, i32 %z)
          %sum = add i32 %again, %x
          ret i32 %sum
        }}"
    );
    Folder::with("in.ll", text)
}

#[test]
fn the_graph_chains_only_what_may_conflict() {
    let (_, graph, _) = folder().run("--emit dot --stop-after read in.ll -o -");
    let node = |text: &str| graph.lines().find(|line| line.contains(text)).unwrap().trim().split(' ').next().unwrap();
    let chained = |from, to| graph.contains(&format!("{} -> {} [style=dashed", node(from), node(to)));
    assert!(
        chained("load i32", "store i32") && chained("store i8 1", "call i32") && chained("b0:", "load i32"),
        "{graph}"
    );
    assert!(!chained("store i8 1", "store i8 2") && !chained("store i8 2", "load i32"), "{graph}");
    assert!(graph.contains(r#"</script>\"\\N&amp;lt;";"#), "{graph}");
}

#[test]
fn the_page_holds_a_hostile_name_as_text() {
    let (status, page, _) = folder().run("--emit html in.ll -o -");
    assert_eq!((status, page.matches("<script>").count(), page.matches("<section>").count()), (0, 1, 5));
    assert!(page.contains("store i16 513") && page.contains("&lt;/title&gt;"), "{page}");
}

#[test]
#[ignore = "needs `chromium` on the path, so `.ci/run` asks for it"]
fn a_click_in_a_browser_marks_a_value_in_every_column() {
    let folder = folder();
    let click = r#"<script>
        [...document.querySelectorAll(".row")].find(row => row.textContent.includes("= add")).querySelector(".value").click();
        const marked = [...document.querySelectorAll("section")].map(column => column.querySelectorAll(".row.marked").length > 0);
        document.body.textContent = `${marked} ${encodeURIComponent(document.title)}`;
    </script>"#;
    let path = folder.0.path().join("page.html");
    std::fs::write(&path, folder.run("--emit html in.ll -o -").1 + click).unwrap();
    let mut browser = Command::new("chromium");
    browser.args([
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
    ]);
    browser.args(["--disable-component-update", "--disable-sync", "--dump-dom"]);
    // Chromium does not start as root with its sandbox.
    browser.args((unsafe { libc::geteuid() } == 0).then_some("--no-sandbox"));
    let output =
        browser.arg(format!("--user-data-dir={}/profile", folder.0.path().display())).arg(&path).output().unwrap();
    let page = String::from_utf8_lossy(&output.stdout);
    assert!(page.contains("<body>true,true,true,false,true %3C%2Ftitle%3E%3Cscript%3E"), "{page}");
}
