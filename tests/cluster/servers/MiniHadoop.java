import java.io.File;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Scanner;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hdfs.HdfsConfiguration;
import org.apache.hadoop.hdfs.MiniDFSCluster;
import org.apache.hadoop.hdfs.MiniDFSNNTopology;
import org.apache.hadoop.hdfs.MiniDFSNNTopology.NNConf;
import org.apache.hadoop.hdfs.MiniDFSNNTopology.NSConf;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.server.MiniYARNCluster;

/** Runs `hdfs` or `yarn` in the working directory, and writes the clients' settings into a folder. */
public class MiniHadoop {
    static final String SERVICE = "mini";
    static final int DATA_NODES = 3;

    public static void main(String[] args) {
        try {
            Path settings = Path.of(args[1]);
            if (args[0].equals("hdfs")) {
                hdfs(settings);
            } else {
                yarn(settings);
            }
        } catch (Throwable failure) {
            failure.printStackTrace();
            // The servers' threads would keep the process alive.
            Runtime.getRuntime().halt(1);
        }
    }

    static void hdfs(Path settings) throws Exception {
        Configuration site = new Configuration(false);
        site.setInt("dfs.replication", 2);
        // Small, so that a small file has blocks on every DataNode.
        site.setInt("dfs.blocksize", 4 << 20);

        Configuration conf = new HdfsConfiguration();
        site.forEach(entry -> conf.set(entry.getKey(), entry.getValue()));
        conf.setInt("dfs.heartbeat.interval", 1);
        conf.setBoolean("dfs.namenode.redundancy.considerLoad", false);
        NSConf service = new NSConf(SERVICE).addNN(new NNConf("standby")).addNN(new NNConf("active"));
        MiniDFSCluster cluster = new MiniDFSCluster.Builder(conf, new File("data").getAbsoluteFile())
                .nnTopology(new MiniDFSNNTopology().addNameservice(service))
                .numDataNodes(DATA_NODES)
                .storagesPerDatanode(1)
                .build();
        // The second, so that a client has to fail over.
        cluster.transitionToActive(1);
        cluster.waitActive();

        site.set("dfs.nameservices", SERVICE);
        site.set("dfs.ha.namenodes." + SERVICE, "standby,active");
        site.set("dfs.client.failover.proxy.provider." + SERVICE,
                "org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider");
        List<String> names = List.of("standby", "active");
        for (int index = 0; index < names.size(); index++) {
            String suffix = SERVICE + "." + names.get(index);
            var node = cluster.getNameNode(index);
            site.set("dfs.namenode.rpc-address." + suffix, "127.0.0.1:" + node.getNameNodeAddress().getPort());
            site.set("dfs.namenode.http-address." + suffix, "127.0.0.1:" + node.getHttpAddress().getPort());
        }
        write(site, settings.resolve("hdfs-site.xml"));
        Configuration core = new Configuration(false);
        core.set("fs.defaultFS", "hdfs://" + SERVICE);
        write(core, settings.resolve("core-site.xml"));
        done();
        obey(cluster);
    }

    /** Carries out `stop`, which stops a DataNode, and `restart`, which brings all back. */
    static void obey(MiniDFSCluster cluster) throws IOException {
        var stopped = new ArrayList<MiniDFSCluster.DataNodeProperties>();
        for (Scanner commands = new Scanner(System.in); commands.hasNextLine(); done()) {
            if (commands.nextLine().equals("stop")) {
                stopped.add(cluster.stopDataNode(0));
            } else {
                for (var node : stopped) {
                    cluster.restartDataNode(node, true);
                }
                stopped.clear();
                cluster.waitActive();
            }
        }
    }

    static void yarn(Path settings) throws Exception {
        Configuration conf = new YarnConfiguration();
        conf.set("yarn.scheduler.capacity.root.queues", "default");
        conf.setInt("yarn.scheduler.capacity.root.default.capacity", 100);
        conf.setFloat("yarn.scheduler.capacity.maximum-am-resource-percent", 1);
        conf.setInt(YarnConfiguration.YARN_MINICLUSTER_NM_PMEM_MB, 8192);
        conf.setLong(YarnConfiguration.RM_NM_HEARTBEAT_INTERVAL_MS, 100);
        conf.setFloat(YarnConfiguration.NM_MAX_PER_DISK_UTILIZATION_PERCENTAGE, 100);
        conf.set(YarnConfiguration.RM_HOSTNAME, "127.0.0.1");
        conf.set(YarnConfiguration.RM_BIND_HOST, "127.0.0.1");
        conf.set(YarnConfiguration.NM_BIND_HOST, "127.0.0.1");
        MiniYARNCluster cluster = new MiniYARNCluster("yarn", 1, 1, 1);
        cluster.init(conf);
        cluster.start();
        // Containers run in sessions of their own, so only their NodeManager can end them.
        Runtime.getRuntime().addShutdownHook(new Thread(cluster::stop));
        if (!cluster.waitForNodeManagersToConnect(60_000)) {
            throw new IOException("the NodeManager did not connect");
        }

        Configuration site = new Configuration(false);
        for (String name : List.of(YarnConfiguration.RM_ADDRESS, YarnConfiguration.RM_SCHEDULER_ADDRESS,
                YarnConfiguration.RM_WEBAPP_ADDRESS)) {
            site.set(name, cluster.getConfig().get(name));
        }
        write(site, settings.resolve("yarn-site.xml"));
        done();
    }

    static void write(Configuration conf, Path file) throws IOException {
        // The servers read these files too, and must not find one half-written.
        Path draft = file.resolveSibling("draft");
        try (OutputStream out = Files.newOutputStream(draft)) {
            conf.writeXml(out);
        }
        Files.move(draft, file);
    }

    static void done() {
        System.out.println("MiniHadoop is ready");
    }
}
