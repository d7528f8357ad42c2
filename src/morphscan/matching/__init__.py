"""Face matchers, which tell how far apart two photos' faces are. The user supplies the matcher's file."""
