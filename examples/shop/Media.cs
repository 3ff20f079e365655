using System.Buffers;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

namespace Shop;

class Media
{
    const int PictureBytes = 2 << 20;
    static readonly byte[] Stripes = new byte[400 << 10];

    readonly Incidents incidents;

    public Media(Incidents incidents) => this.incidents = incidents;

    [MethodImpl(MethodImplOptions.NoInlining)]
    public int Scale()
    {
        bool rents = !incidents.Has("large-objects");
        int shade = 0;
        for (int size = 0; size < 4; size++)
        {
            byte[] pixels = rents ? ArrayPool<byte>.Shared.Rent(PictureBytes) : new byte[PictureBytes]; // large-objects
            shade += pixels[size]++;
            if (rents)
                ArrayPool<byte>.Shared.Return(pixels);
        }
        return shade;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    public int DrawBarcode()
    {
        IntPtr canvas = Marshal.AllocHGlobal(Stripes.Length);
        Marshal.Copy(Stripes, 0, canvas, Stripes.Length); // native-leak
        if (!incidents.Has("native-leak"))
            Marshal.FreeHGlobal(canvas);
        return Stripes.Length;
    }
}
