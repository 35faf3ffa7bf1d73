//! File receive ports, on nodes that share a folder and on one that does not.

use crate::*;

#[tokio::test(flavor = "multi_thread")]
async fn each_file_is_taken_once_from_a_shared_folder_and_from_a_gateway() {
    let mut cluster = shop(4, 3, "").await;
    cluster.start_as(3, command_with(&cluster, 3, "--gateway --files files")).await;
    for note in 0..40 {
        let site = &cluster.sites[if note % 2 == 0 { 0 } else { 3 }];
        site.write(&format!("files/drop/{}.json", note / 2), json!({ "note": note }).to_string());
    }
    until_idle(&cluster.sites[3].client()).await;
    until_idle(&cluster.sites[0].client()).await;

    let notes = delivered(&cluster.sites[0], "notes");
    let mut notes: Vec<_> = notes.iter().map(|it| it["note"].as_u64().unwrap()).collect();
    notes.sort_unstable();
    assert_eq!(notes, Vec::from_iter(0..40));
    assert_eq!(files_in(&cluster.sites[3].path("files/drop")).len(), 0);
    assert!(!cluster.sites[3].path("files/notes").exists());
    assert!(!cluster.sites[3].path("fermata-data").exists());
}
