fn twice(engagement: pawl_shield::Engagement) {
    engagement.clone();
}

fn main() {}
