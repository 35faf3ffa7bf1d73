<Names><Name>beside the units</Name></Names>
