//! Features are stored by photo and extractor.

use goeswith::catalog::sqlite_url;
use goeswith::synthetic::Shop;
use goeswith_events::ModelNumber;
use goeswith_model::Part;
use goeswith_vision::{Compute, EXTRACTORS, Frame, NetworkChoice, Settings};
use sqlx::{AnyConnection, Connection, Executor};

use crate::support::daemon::Setup;
use crate::support::{Site, eventually, id, on_both_catalogs};

on_both_catalogs!(an_extractor_that_photos_lack_is_filled_from_their_thumbnails);

async fn an_extractor_that_photos_lack_is_filled_from_their_thumbnails(site: Site) {
    Shop::SMALL.fill(&site.catalog).await.unwrap();
    let url = match &site.settings.catalog.url {
        Some(url) => url.expose().to_owned(),
        None => sqlite_url(&site.settings.data_dir.join("catalog.sqlite")),
    };
    let forget = "DELETE FROM features WHERE extractor = (SELECT id FROM extractors WHERE name = 'colour');
                  DELETE FROM extractors WHERE name = 'colour'";
    AnyConnection::connect(&url).await.unwrap().execute(forget).await.unwrap();
    let item = site.catalog.encoded_items(&[&id(&Shop::id(0, 5, 0))]).await.unwrap().remove(0);
    let stored =
        async || site.catalog.features(&["vgg16", "colour"], ModelNumber::UNTRAINED, &[&item.photo]).await.unwrap();
    let before = stored().await.remove(&item.photo).unwrap();
    assert_eq!(site.catalog.photos_without("colour", None, 1000).await.unwrap().len(), Shop::SMALL.items());

    let setup = Setup::new(&site.settings.data_dir).with("catalog.url", url).with("roles", "encoder");
    let _daemon = setup.serve().await;
    eventually(async || site.catalog.photos_without("colour", None, 1).await.unwrap().pop().map_or(Ok(()), Err)).await;

    let after = stored().await.remove(&item.photo).unwrap();
    assert_eq!(after.get("vgg16"), before.get("vgg16"));
    // Its thumbnail is a grey of 200 all over, which is bin 6 of each channel.
    assert_eq!(Part::FrameColour.values(&after).unwrap()[6 * 64 + 6 * 8 + 6], 1.0);
}

#[test]
fn the_parts_that_models_read_lie_where_the_extractors_put_them() {
    let settings = Settings { network: NetworkChoice::Tiny, ..Settings::default() };
    let width_of = |name| {
        let registration = EXTRACTORS.iter().find(|registration| registration.name == name).unwrap();
        let extractor = (registration.load)(None, &settings, &Compute::cpu()).unwrap();
        extractor.extract(&[Frame::from_fn(|_, _| [0; 3])]).unwrap()[0].len()
    };
    assert_eq!(Part::Fc7.width(), goeswith_vision::vgg16::layers::FC7);
    for parts in [[Part::Fc7, Part::Blocks], [Part::GarmentColour, Part::FrameColour]] {
        assert_eq!(parts[0].width() + parts[1].width(), width_of(parts[0].extractor()));
    }
}
