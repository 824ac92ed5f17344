//! A run on a terminal.

use super::*;
use nix::sys::termios::tcgetattr;

#[test]
fn a_jailed_shell_has_a_working_terminal() {
    let (deployment, marker) = (Deployment::new(&law("")), Marker::new());
    let mut terminal = Terminal::new(&deployment);
    terminal.resize(30, 100);
    terminal.press("", "outside> ");
    let settings = tcgetattr(&terminal.master).unwrap();
    terminal.press("\"$PAWL\" run --agent me --env PS1=in'side> ' -- sh -i\n", "inside> ");
    terminal.press("tty; stty size\n", "/dev/pts/0\r\n30 100\r\ninside> ");
    terminal.resize(40, 120);
    terminal.press("until [ \"$(stty size)\" = '40 120' ]; do sleep 0.01; done\n", "inside> ");
    terminal.press(&format!("sleep {}\n", marker.0), "");
    eventually("it sleeps", || marker.processes() == 1);
    terminal.press("\x03", "inside> ");
    terminal.press("exit 5\n", "outside> ");
    terminal.press("echo status $?\n", "status 5\r\noutside> ");
    assert_eq!(tcgetattr(&terminal.master).unwrap(), settings);
}

#[test]
fn ctrl_z_suspends_a_run_and_fg_resumes_it() {
    let deployment = Deployment::new(&law(""));
    let mut terminal = Terminal::new(&deployment);
    terminal.press("", "outside> ");
    terminal.press("\"$PAWL\" run --agent me -- sh -c 'echo be\"\"gun; read line; echo \"got $line\"'\n", "begun");
    terminal.press("\x1a", "outside> ");
    let settings = tcgetattr(&terminal.master).unwrap();
    terminal.press("fg\n", "run --agent");
    eventually("the run has the keys again", || tcgetattr(&terminal.master).unwrap() != settings);
    terminal.press("this\n", "got this\r\noutside> ");
}
