using System;

namespace Stock
{
    [Serializable]
    public class Shelf
    {
        private int taken;

        public int Take(int count)
        {
            taken += count;
            return taken;
        }
    }
}
