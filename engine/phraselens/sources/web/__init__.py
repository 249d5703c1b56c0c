"""Web image search, on icrawler's parser, downloader and session classes."""
