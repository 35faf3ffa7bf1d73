using System.Text;
using System.Xml;
using System.Xml.Serialization;

namespace Microsoft.XLANGs.BaseTypes;

/// <summary>A message that an orchestration gives to a method, as far as reading its body goes.</summary>
public sealed class XLANGMessage(XLANGPart body) : IDisposable
{
    public int Count => 1;

    public XLANGPart this[int index] => index == 0 ? body : throw new ArgumentOutOfRangeException(nameof(index));

    public XLANGPart this[string name] => body;

    public void Dispose()
    {
    }
}

/// <summary>The body of such a message.</summary>
public sealed class XLANGPart(string xml) : IDisposable
{
    public object RetrieveAs(Type type) => type switch
    {
        _ when type == typeof(XmlDocument) => Parse(xml),
        _ when type == typeof(Stream) => new MemoryStream(Encoding.UTF8.GetBytes(xml)),
        _ when type == typeof(XmlReader) => XmlReader.Create(new StringReader(xml)),
        _ => new XmlSerializer(type).Deserialize(XmlReader.Create(new StringReader(xml)))!,
    };

    public void Dispose()
    {
    }

    internal static XmlDocument Parse(string xml)
    {
        var document = new XmlDocument();
        document.LoadXml(xml);
        return document;
    }
}
