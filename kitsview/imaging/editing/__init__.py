"""Operations that edit a mask. Each returns a new one, which shares the regions it left alone."""
