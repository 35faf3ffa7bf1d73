//! Schedule ports, as the lead moves.

use crate::*;

#[tokio::test(flavor = "multi_thread")]
async fn no_time_is_due_twice_as_each_node_is_killed_in_turn() {
    let mut cluster = unstarted(3, 3, "").await;
    cluster.found().await;
    let definition = "application: clock
messages: { Tick: { format: json } }
ports:
  clock: { receive: schedule, cron: '* * * * * *' }
  out: { send: file, folder: ticks, filter: 'true' }";
    cluster.sites[0].write("app.yaml", definition);
    cluster.sites[0].succeeds("deploy app.yaml --patience 2m");
    for index in 0..3 {
        cluster.kill(index);
        let ticks = || delivered(&cluster.sites[0], "ticks").len();
        let before = ticks();
        eventually("more ticks", async || (ticks() > before + 1).then_some(())).await;
        cluster.start(index).await;
        cluster.settled().await;
    }
    let ticks = delivered(&cluster.sites[0], "ticks");
    let times = std::collections::HashSet::<_>::from_iter(ticks.iter().map(Value::to_string));
    assert_eq!(times.len(), ticks.len(), "{ticks:?}");
}
