fn twice(engagement: pawl_shield::Engagement) -> [pawl_shield::Engagement; 2] {
    [engagement, engagement]
}

fn main() {}
