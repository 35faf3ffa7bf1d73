<Unit>piece</Unit>
