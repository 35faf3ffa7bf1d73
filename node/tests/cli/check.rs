use crate::sandbox::{Exits, JOBS, Sandbox, assert_holds, invoices};

#[test]
fn a_valid_application_is_described() {
    let done = Sandbox::new().fermata("check").arg(invoices()).exits(0);
    assert_eq!(done.stdout, "invoices is valid: 2 message types, 3 ports, 1 orchestration\n");
    assert_eq!(done.stderr, "");
}

#[test]
fn errors_name_the_file_as_the_user_would_open_it() {
    let sandbox = Sandbox::new();
    sandbox.write("apps/jobs/app.yaml", JOBS.replace("follow: name", "follow: nmae"));
    for application in ["apps/jobs", "apps/jobs/app.yaml"] {
        let done = sandbox.fermata("check").arg(application).exits(1);
        assert_holds(&done.stderr, " apps/jobs/app.yaml:17:");
        assert!(!done.stderr.contains('\x1b'));
        assert_eq!(done.stdout, "");
    }
    let coloured = sandbox.fermata("check apps/jobs").env("CLICOLOR_FORCE", "1").exits(1);
    assert_holds(&coloured.stderr, "\x1b[");
}

#[test]
fn overrides_are_checked() {
    let done = Sandbox::new().fermata("check --set windwo=1s").arg(invoices()).exits(1);
    assert_holds(&done.stderr, "window");
}

#[test]
fn a_missing_application_is_named() {
    assert_holds(&Sandbox::new().fermata("check nowhere").exits(1).stderr, "nowhere");
}
