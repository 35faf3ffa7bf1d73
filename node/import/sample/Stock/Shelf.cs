using System;
using System.Diagnostics;

namespace Stock
{
    [Serializable]
    public class Shelf
    {
        private int taken;

        public int Take(int count)
        {
            taken += count;
            EventLog.WriteEntry("Stock", "Taken so far: " + taken);
            return taken;
        }
    }
}
