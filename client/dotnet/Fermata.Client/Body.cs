using System.Net.Http.Headers;
using System.Text;

namespace Fermata;

/// <summary>A message's body. A string, which is sent as UTF-8, and bytes both convert to one.</summary>
/// <param name="Bytes">The body exactly as it is.</param>
/// <param name="ContentType">That of a body which has come from a node.</param>
public readonly record struct Body(ReadOnlyMemory<byte> Bytes, string? ContentType = null)
{
    /// <summary>The body as text, by its byte order mark or else its charset.</summary>
    public string Text
    {
        get
        {
            var charset = MediaTypeHeaderValue.TryParse(ContentType, out var type) ? type.CharSet : null;
            var encoding = charset is null ? Encoding.UTF8 : CodePagesEncodingProvider.Instance.GetEncoding(charset) ?? Encoding.GetEncoding(charset);
            using var reader = new StreamReader(new MemoryStream(Bytes.ToArray()), encoding);
            return reader.ReadToEnd();
        }
    }

    /// <summary>Text as UTF-8. Null is an empty body.</summary>
    public static implicit operator Body(string? text) => new(Encoding.UTF8.GetBytes(text ?? ""));

    /// <summary>Bytes as they are.</summary>
    public static implicit operator Body(byte[] bytes) => new(bytes);

    /// <summary>The same as <see cref="Text"/>.</summary>
    public override string ToString() => Text;
}
