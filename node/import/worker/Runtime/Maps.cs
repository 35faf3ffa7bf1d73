using System.Collections.Concurrent;
using System.Text;
using System.Xml;
using System.Xml.Linq;
using System.Xml.Xsl;

using Fermata;

namespace Imported;

/// <summary>Runs the stylesheets in Maps.</summary>
internal static class Maps
{
    private static readonly XNamespace Wrapper = "http://schemas.microsoft.com/BizTalk/2003/aggschema";
    private static readonly ConcurrentDictionary<string, XslCompiledTransform> Compiled = new();

    static Maps() => Encoding.RegisterProvider(CodePagesEncodingProvider.Instance);

    public static byte[] Run(string name, XDocument source)
    {
        var arguments = new XsltArgumentList();
        arguments.AddExtensionObject("urn:fermata:functoids", new Functoids());
        foreach (var (uri, code) in Extensions.Of(name))
        {
            arguments.AddExtensionObject(uri, code);
        }
        var stylesheet = Compiled.GetOrAdd(name, Compile);
        var settings = stylesheet.OutputSettings!.Clone();
        settings.Encoding = new UTF8Encoding(false);
        using var result = new MemoryStream();
        using (var writer = XmlWriter.Create(result, settings))
        {
            using var reader = source.CreateReader();
            stylesheet.Transform(reader, arguments, writer);
        }
        return result.ToArray();
    }

    public static XDocument Read(Body body) => XDocument.Parse(body.Text.TrimStart('\uFEFF'));

    /// <summary>Several files are wrapped as BizTalk wraps a map's sources.</summary>
    public static XDocument Read(string[] files) => files is [var only]
        ? Load(only)
        : new(new XElement(Wrapper + "Root", files.Select((file, index) => new XElement($"InputMessagePart_{index}", Load(file).Root))));

    // A file often declares UTF-16 and is not, so only its byte order mark counts.
    private static XDocument Load(string file) => XDocument.Parse(File.ReadAllText(file));

    private static XslCompiledTransform Compile(string name)
    {
        var stylesheet = new XslCompiledTransform();
        var path = Path.Combine(AppContext.BaseDirectory, "Maps", $"{name}.xsl");
        stylesheet.Load(path, new XsltSettings(enableDocumentFunction: true, enableScript: false), XmlResolver.FileSystemResolver);
        return stylesheet;
    }
}
